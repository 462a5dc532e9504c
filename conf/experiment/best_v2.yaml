# @package _global_
# The shipped `best`: `branches` at twice the width, in stages over the sixteen parts of the train split.
defaults:
  - branches
  - override /schedule: ramp

name: best
width: 384
data:
  batch_size: 1024
model:
  embedders:
    branches: {hidden: 192}
  mixer: 768
  sequence: {hidden: 384}
  head: 384
  dropout: 0.05
optimizer:
  lr: 1.5e-3
schedule:
  end: 1.0
trainer:
  max_epochs: 2
stages:
  # The cheap embedders alone, on the settled puzzles.
  - data: {parts: [0, 14], min_plays: 500, play_on: false, copies: {key_moves: 0, thinned: 0, bare: 0}}
    model: {embedders: {facts: {columns: []}, branches: null, pieces: null}}
    optimizer: {lr: 2.5e-3}
    schedule: {warmup: 0.03, end: 0.0}
    trainer: {max_epochs: 3}
  - {grow: true, data: {parts: [0, 1]}, average: 100}
