# @package _global_
# The paper's authors' own settings, for a GPU (trainer=gpu) and data with the 22 Maia-2 columns.
defaults:
  - /embedder@model.embedders.maia1100: trained
  - /embedder@model.embedders.maia1500: trained
  - /embedder@model.embedders.maia1700: trained
  - /embedder@model.embedders.leela: trained
  - override /sequence: rnn
  - override /optimizer: adam
  - override /schedule: inverse_sqrt

width: 1024
data:
  max_deviation: 90
  use_setup_move: true
  final_position: true
  max_boards: 10
  batch_size: 1024
model:
  embedders:
    maia1100: {net: maia-1100}
    maia1500: {net: maia-1500}
    maia1700: {net: maia-1700}
    leela: {net: meangirl-8}  # theirs is an attention net, which we can run frozen but not train
  sequence: {hidden: 2048}
  success: [maia2]
  head: 1024
pretrained:
  lr: ${optimizer.lr}
trainer:
  max_epochs: 10
