# @package _global_
# The boosting system with its paper's hyperparameters: Table I for the trees, and section IV-C for the net.
defaults:
  - boosting

seed: 1

boosting:
  rounds: 5000
  patience: 50
  lightgbm:
    learning_rate: 0.1
    num_leaves: 63
    max_bin: 63
    metric: rmse
    feature_fraction: 1.0  # these three are LightGBM's defaults
    min_data_in_leaf: 20
    cat_l2: 10
  net:
    epochs: 1000  # at most: the plateau ends it
    plateau:
      every: 500  # batches between two scores on the validation set
      patience: 3  # halve the learning rate after so many scores without a gain
      min_lr: 0.001  # and stop there instead, if it is below this
