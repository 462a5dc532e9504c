# @package _global_
# The project's own trunk, with a head for the tempting wrong move, taught by a bundle of `best_v2`.
defaults:
  - /embedder@model.embedders.pieces: pieces
  - /embedder@model.embedders.facts: facts
  - override /model: tactics

name: lite
data:
  validation_min_plays: 500
  full_weight_plays: 500
  play_on: true
  teacher: ???
  maia_limit: null
  copies: {key_moves: 0.15, thinned: 0.08, bare: 0.05, tails: 0.3}
  live: [pieces/1, relations/1, choices/1]
  batch_size: 512
model:
  embedders:
    pieces: {heads: 4, choices: 24}
    facts: {columns: [key_move/1]}
  mixer: 256
  dropout: 0.0
objective:
  themes: 0.5
  chances: 0.5
  choices: 0.2
