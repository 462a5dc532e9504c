# @package _global_
# The shipped `best`. Its members err differently: one reads the Maias, and the other has only the project's own trunk.
name: best
members:
  - {experiment: wide}
  - {experiment: lite, last_stage: 14}  # before it is taught and made lighter
data:
  validation_min_plays: 500
