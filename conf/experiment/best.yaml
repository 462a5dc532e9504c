# @package _global_
# The shipped `best`. Its members err differently: one reads the Maias, and the other has only the project's own trunk.
name: best
members:
  - {experiment: wide}
  - {experiment: lite}
data:
  validation_min_plays: 500
