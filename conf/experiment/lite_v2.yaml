# @package _global_
# The project's own trunk, with a head for the tempting wrong move, in three passes over the first fifteen of the
# train split's sixteen parts. The last two learn from a bundle of `best_v2`.
defaults:
  - /embedder@model.embedders.pieces: pieces
  - /embedder@model.embedders.facts: facts
  - override /model: tactics
  - override /schedule: ramp

name: lite
data:
  validation_min_plays: 500
  full_weight_plays: 500
  play_on: true
  teacher: ???
  maia_limit: null
  copies: {key_moves: 0.15, thinned: 0.08, bare: 0.05, tails: 0.1}
  live: [pieces/1, relations/1, choices/1]
  batch_size: 1024
model:
  embedders:
    pieces: {layers: 4, heads: 3, choices: 24, solver_only: true}
    facts: {columns: [key_move/1]}
  mixer: 384
  dropout: 0.0
objective:
  themes: 0.5
  chances: 0.5
  choices: 0.2
optimizer:
  lr: 2.5e-3
  weight_decay: 0.1
schedule:
  warmup: 0.02
  end: 1.0
trainer:
  max_epochs: 1
average: 100
stages:
  # The first pass needs no teacher, so it can run while `best` trains.
  - {data: {parts: [0, 5], teacher: null, copies: {tails: 0}}}
  - {data: {parts: [5, 10], teacher: null, copies: {tails: 0}}}
  - {data: {parts: [10, 15], teacher: null, copies: {tails: 0}}}
  - {data: {parts: [0, 5]}, schedule: {start: 1.0, end: 0.83}}
  - {data: {parts: [5, 10]}, schedule: {start: 0.83, end: 0.67}}
  - {data: {parts: [10, 15]}, schedule: {start: 0.67, end: 0.5}}
  - {data: {parts: [0, 5]}, schedule: {start: 0.5, end: 0.33}}
  - {data: {parts: [5, 10]}, schedule: {start: 0.33, end: 0.17}}
  - {data: {parts: [10, 15]}, schedule: {start: 0.17, end: 0.0}, average: null}
