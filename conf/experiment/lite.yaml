# @package _global_
# The shipped `lite`: the project's own trunk, with a head for the tempting wrong move, in several passes over
# `data.train`. Its eighth stage learns from `best`.
defaults:
  - /embedder@model.embedders.pieces: pieces
  - /embedder@model.embedders.facts: facts
  - override /model: tactics
  - override /schedule: ramp

name: lite
data:
  min_plays: 100
  validation_min_plays: 500
  full_weight_plays: 200
  play_on: true
  teacher: best
  maia_limit: 524288
  copies: {key_moves: 0.08, thinned: 0.08, bare: 0.05, tails: 0.1}
  live: [solver_pieces/1, solver_relations/1, choices/1]
  batch_size: 2048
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
  lr: 3e-3
  weight_decay: 0.1
schedule:
  warmup: 0.02
  end: 1.0
trainer:
  max_epochs: 1
average: 100
stages:
  - {data: {teacher: null, full_weight_plays: 500, copies: {tails: 0}}}
  - {data: {portion: [0, 0.2], teacher: null, full_weight_plays: 500, copies: {tails: 0}}, schedule: {warmup: 0.05}}
  - {data: {teacher: null, copies: {tails: 0}}}
  - {data: {teacher: null, copies: {tails: 0}}, schedule: {warmup: 0.005, start: 1.0, end: 0.72}}
  - {data: {teacher: null, copies: {tails: 0}}, schedule: {warmup: 0.005, start: 0.72, end: 0.44}}
  - {data: {teacher: null, copies: {tails: 0}}, schedule: {warmup: 0.005, start: 0.44, end: 0.16}}
  - {data: {min_plays: 500, teacher: null, copies: {tails: 0}}, schedule: {start: 0.16, end: 0.0}, average: null}
  # Two passes over the settled puzzles and their copies, as the teacher rates them.
  - {data: {min_plays: 500, maia_limit: null}, schedule: {start: 0.4, end: 0.0}, trainer: {max_epochs: 2}, average: null}
  # The model grows, and learns free pieces and lines that are no solution.
  - grow: true
    model: {embedders: {pieces: {readers: 2}}, sequence: {hidden: 256}, mixer_layers: 3, head: 384, doubt: true}
    data:
      min_plays: 500
      teacher: null
      portion: [0, 0.6]
      maia_limit: 131072
      copies: {thinned: 0.06, bare: 0.04, tails: 0, free_pieces: 0.03, ahead: 0.02, unfinished: 0.03, spoilt: 0.1}
    objective: {doubt: 0.3}
    schedule: {start: 0.6, end: 0.0}
    average: null
    export_int8: true
  # It settles on other puzzles, at a lower rate and with fewer spoilt lines.
  - data:
      min_plays: 500
      teacher: null
      portion: [0.6, 0.9]
      maia_limit: 65536
      copies: {thinned: 0.06, bare: 0.04, tails: 0, free_pieces: 0.03, ahead: 0.02, unfinished: 0.02, spoilt: 0.06}
    objective: {doubt: 0.2}
    schedule: {start: 0.12, end: 0.0}
    average: null
    export_int8: true
  # So large a model learns puzzles by heart. So it decays more, and has the unsettled ones too until its last pass.
  - &grown
    data: &grown_data
      teacher: null
      copies: {thinned: 0.03, bare: 0.02, tails: 0, free_pieces: 0.015, ahead: 0.01, unfinished: 0.01, spoilt: 0.05}
    objective: {doubt: 0.2}
    optimizer: {weight_decay: 0.2}
    schedule: {warmup: 0.02, start: 0.45, end: 0.3}
    export_int8: true
  - <<: *grown
    data: {<<: *grown_data, portion: [0, 0.5], maia_limit: 131072}
    schedule: {warmup: 0.005, start: 0.3, end: 0.17}
  - <<: *grown
    data: {<<: *grown_data, portion: [0.5, 1], maia_limit: 131072}
    schedule: {warmup: 0.005, start: 0.17, end: 0.12}
  - <<: *grown
    data: {<<: *grown_data, min_plays: 500, portion: [0, 0.65], maia_limit: 196608}
    schedule: {warmup: 0.005, start: 0.12, end: 0.0}
    blend: 0.4
