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
  - experiment: lite

name: ${hydra:runtime.choices.experiment}  # the bundle's name, shown in every row that it rates
output: ${hydra:runtime.output_dir}  # gets the bundle, logs and checkpoint; give it again to resume
width: 192  # of a board's vector
seed: 0
threads: null  # torch's; null for all cores
checkpoint_minutes: 3
members: null  # the output folders of finished runs: train nothing, and merge them into one bundle
curriculum: null  # the phases that train routed experts: see experiment/experts.yaml
cache_only: false  # stop once the cache is built
predict_train: false  # also write train.csv, the predictions that another model can learn from

objective:
  _target_: chessdiff.training.module.Objective
  error: 0.02  # weights of the side losses: the model's own error, themes, and each move's chance
  themes: 1.0
  chances: 0.0
  opinions: 0.3  # and of those that `data.lessons` adds
  moves: 0.3

hydra:
  job_logging:
    formatters:
      simple:
        format: "%(asctime)s %(message)s"
        datefmt: "%H:%M:%S"
    handlers:
      console:
        stream: ext://sys.stderr
