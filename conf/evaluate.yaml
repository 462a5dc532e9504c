# python evaluate.py 'models=[best,lite]' data.test=PATH        (see docs/evaluation.md)

models: null          # lite, best or bundle folders; lite if neither this nor predictions is set
predictions: null     # more models, as files: what chessdiff rate wrote, or any table of id and rating
weights: null         # in the ensemble: one for each of models, then for each of predictions
baselines: null       # such files to score and compare with, but to keep out of the ensemble
skip_missing: false   # leave out the puzzles that such a file lacks, instead of failing them

data:
  test: ???           # a file, folder or glob, or a list of them; it need not be labelled
  split: null         # take one position split: train, validation, test or reserved
  min_plays: null
  max_deviation: null
  limit: null         # the first so many records that pass the filters

weighting:            # the boosting paper's weighted MSE
  target: null        # puzzles, rated or not, that the scored ones are weighted to resemble
  nets: [maia-1100, meangirl-8]  # up to two, whose probability of the second move is matched too

rescaler:             # set one of load, labels, mean and spread, percentiles, or plays
  load: null          # apply this file
  labels: null        # fit one to the ratings of these puzzles, under data's filters
  split: ${data.split}  # the position split of labels to take
  mean: null          # fit one that gives the predictions this mean
  spread: null        # and this standard deviation
  percentiles: null   # or these 10th, 50th and 90th percentiles, as in [1200,1650,1900]
  knee: 2.0           # for both: the slope halves this many deviations from the centre; or [below,above]
  plays: null         # fit one to simulated Glicko-2 ratings after so many plays
  players:            # who plays in that simulation
    mean: 1500
    spread: 400
    deviation: 75     # how far a player's strength is from their rating
    matched: false    # true draws them around each puzzle's current rating, and not around mean

bootstrap:
  resamples: 1000
  seed: 0

output: outputs/evaluate/${now:%Y-%m-%d_%H-%M-%S}
format: csv           # or ints: the competition's one integer a line
plots: true

workers: 1            # processes
threads: 1            # in each process
nets: null            # a folder of engine nets, as CHESSDIFF_NETS is
download: true

hydra:
  run:
    dir: ${output}
  sweep:
    dir: ${output}
    subdir: ${hydra.job.num}
  job_logging:
    root:
      level: WARNING
    handlers:
      file:
        delay: true   # no empty log file
