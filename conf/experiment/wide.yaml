# @package _global_
# `branches` at twice the width, in stages that each need only their portion of the cache.
defaults:
  - branches
  - override /schedule: ramp

width: 384
data:
  min_plays: 100
  live: [solver_pieces/1, solver_relations/1]
  batch_size: 2048
model:
  embedders:
    branches: {hidden: 192}
    pieces: {solver_only: true}
  mixer: 768
  mixer_layers: 2
  sequence: {hidden: 384}
  head: 384
  dropout: 0.05
optimizer:
  lr: 1.5e-3
  weight_decay: 0.25
schedule:
  warmup: 0.04
  end: 1.0
trainer:
  max_epochs: 1  # a second pass over a stage's few puzzles is mostly learnt by heart
average: 100
stages:
  # The cheap embedders alone, on the settled puzzles.
  - data:
      min_plays: 500
      play_on: false
      copies: {key_moves: 0, thinned: 0, bare: 0}
      batch_size: 1024
    model: {embedders: {facts: {columns: []}, branches: null, pieces: null}, mixer_layers: 1}
    optimizer: {lr: 2.5e-3, weight_decay: 0.05}
    schedule: {warmup: 0.03, end: 0.0}
    trainer: {max_epochs: 3}
    average: null
  - {data: {portion: [0, 0.2]}, grow: true}
  - {data: {portion: [0.2, 0.4]}}
  - {data: {portion: [0.4, 0.6]}}
  - {data: {portion: [0.6, 0.8]}}
  # From here on, puzzles with few plays count nearly in full: they are predicted as closely as the others.
  - data: {portion: [0.8, 1], full_weight_plays: 200, copies: {key_moves: 0.08}}
  - data: {full_weight_plays: 200, copies: {key_moves: 0.08}}
    schedule: {warmup: 0.005, start: 1.0, end: 0.56}
  # Puzzles with few plays are rated some 20 points higher than settled ones that look the same, so this drops them.
  - data: {min_plays: 500, copies: {key_moves: 0.08}}
    schedule: {warmup: 0.01, start: 0.48, end: 0.0}
    average: null
  # It learns free pieces and lines that are no solution, and to do with a quarter fewer passes of the Maias.
  - grow: true
    model: {embedders: {maia1100: {solver_only: true}, branches: {main_only: true}}, doubt: true}
    data:
      portion: [0, 0.2]
      full_weight_plays: 400
      copies: {key_moves: 0.08, thinned: 0.03, bare: 0.02, free_pieces: 0.015, ahead: 0.01, unfinished: 0.01, spoilt: 0.05}
    objective: {doubt: 0.1}
    schedule: {start: 0.2, end: 0.0}
    blend: 0.4
