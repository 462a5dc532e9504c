# @package _global_
# Two frozen Maias, move facts, the boards after the tempting wrong moves, and the project's own trunk.
defaults:
  - /embedder@model.embedders.maia1100: squares
  - /embedder@model.embedders.maia1500: squares
  - /embedder@model.embedders.facts: facts
  - /embedder@model.embedders.branches: branches
  - /embedder@model.embedders.pieces: pieces
  - override /model: tactics

data:
  validation_min_plays: 500
  full_weight_plays: 500
  play_on: true
  copies: {key_moves: 0.15, thinned: 0.08, bare: 0.05}
  live: [pieces/1, relations/1]
  also_store: ["top_moves/1:maia-1500"]  # for a student to learn from
model:
  embedders:
    maia1100: {net: maia-1100, dropout: 0.1}
    maia1500: {net: maia-1500, dropout: 0.1}
    facts: {columns: [key_move/1]}
    branches: {net: maia-1500}
    pieces: {heads: 4}
  success: [maia-1100, maia-1500]
  mixer: 256
objective:
  themes: 0.3
