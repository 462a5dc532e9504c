defaults:
  - _self_
  - data: lichess
  - model: rater
  - sequence: gru
  - loss: mse
  - optimizer: muon
  - schedule: linear
  - trainer: cpu
  - logger: csv
  - experiment: trunk

name: ${hydra:runtime.choices.experiment}  # the bundle's name, shown in every row that it rates
output: ${hydra:runtime.output_dir}  # gets the bundle, logs and checkpoint; give it again to resume
width: 192  # of a board's vector
seed: 0
threads: null  # torch's; null for all cores
checkpoint_minutes: 3
init: null  # lite, best or a bundle's folder: go on from that model, in place of `model`
refit_scale: true  # with `init`, first fit a straight line from its ratings to yours
grow: false  # with `init`, train `model` after all, and start each layer that the bundle has from the bundle's
blend: 0.0  # with `init`, at the end move the weights this share of the way back to the bundle's
average: null  # validate and keep a moving average of the weights, over about so many steps
stages: null  # a list of overrides: train with each in turn, from the weights that the one before left
last_stage: null  # stop after this one
members: null  # merge these into one: runs' output folders, bundles, shipped models, or experiments to train first
overrides: []  # filled in with the command line's, which those experiments get too
curriculum: null  # the phases that train routed experts: see experiment/experts.yaml
export_int8: false  # rate with int8 products for each board: faster, and about 7 points from torch's ratings
cache_only: false  # stop once the cache is built
predict_train: false  # also write train.csv, the predictions that another model can learn from

objective:
  _target_: chessdiff.training.module.Objective
  error: 0.02  # weights of the side losses: the model's own error, themes, and each move's chance
  themes: 1.0
  chances: 0.0
  doubt: 0.0  # of telling the copies that are no solution, if the model has that head
  choices: 0.0  # of Maia-1500's probability of each of the solver's moves, if an embedder scores those
  opinions: 0.3  # and of those that `data.auxiliary_nets` adds
  moves: 0.3
  retain: 0.0  # with `init`, of holding each head that has no labels to what it said at the start
  below_bound: 0.25  # how much a rating counts that is below a label which is only an upper bound

pretrained:  # an engine net that is trained with the rest
  lr: 1e-4  # its peak learning rate
  unfreeze: []  # as in [0.1, 0.5]: its top half learns after a tenth of the steps, and the rest after half

hydra:
  job_logging:
    formatters:
      simple:
        format: "%(asctime)s %(message)s"
        datefmt: "%H:%M:%S"
    handlers:
      console:
        stream: ext://sys.stderr
