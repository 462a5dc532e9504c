# @package _global_
# Frozen trunks read at the squares that matter, their opinions of each move, and move facts.
defaults:
  - /embedder@model.embedders.maia1100: squares
  - /embedder@model.embedders.maia1500: squares
  - /embedder@model.embedders.facts: facts
  - override /model: themed

data:
  min_plays: 500
  also_store: [top_moves/1:maia-1100, top_moves/1:maia-1500]  # for a student to learn from
model:
  embedders:
    maia1100: {net: maia-1100}
    maia1500: {net: maia-1500}
  success: [maia-1100, maia-1500]
  mixer: 256
