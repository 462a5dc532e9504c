# @package _global_
# A member of `best`: `lite`, but in its last stage it stays whole, has no teacher, and learns to read what the Maias
# say for `wide`. That stage has the puzzles and copies of `wide`'s last, so the two share a cache.
defaults:
  - lite

name: informed
ending:
  model:
    embedders:
      pieces: {focus: null}
      facts:
        columns: [key_move/1, "opinion/1:maia-1500", "solver_opinion/1:maia-1100", "main_branch_facts/1:maia-1500"]
    mixer_layers: 3
  data: {teacher: null}
