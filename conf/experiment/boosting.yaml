# @package _global_
# Björkqvist's system: LightGBM over engine features, hand-made features and a small net's rating.
stack: null  # a neural bundle's name or folder: the trees then correct its ratings

data:
  min_plays: 500
  final_position: true

boosting:
  groups: [engine, hand_made, net]  # the features to use
  ablation: false  # also write a bundle for each smaller choice of those groups
  nets: [maia-1100, maia-1500, maia-1700, meangirl-8]  # whose move probabilities are engine features
  target: null  # a file of puzzles, rated or not, that the validation set is weighted to resemble
  rounds: 5000
  patience: 50  # stop after so many rounds without a gain on the validation set
  lightgbm:  # add any other parameter as +boosting.lightgbm.NAME=VALUE
    learning_rate: 0.15
    num_leaves: 63
    max_bin: 63
    feature_fraction: 0.15
    min_data_in_leaf: 200
    cat_l2: 1000
  net:
    folds: 5
    width: 256
    blocks: 2
    epochs: 3
    batch_size: 1000
    lr: 0.01
    weight_decay: 0.001
    plateau: null  # the learning rate falls linearly to 0; boosting_paper.yaml halves it on a plateau
