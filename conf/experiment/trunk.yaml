# @package _global_
# The project's own trunk and move facts. Maia-1500 only gives targets: the bundle needs no engine net.
defaults:
  - /embedder@model.embedders.pieces: pieces
  - /embedder@model.embedders.facts: facts
  - override /model: themed

data:
  min_plays: 500
  maia_limit: 200000
model:
  mixer: 256
  dropout: 0.0
objective:
  chances: 0.5
