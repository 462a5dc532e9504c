# @package _global_
# The shipped `best`. Its members err differently: one reads the Maias' trunks, and the other a deeper trunk of its own.
name: best
members:
  - {experiment: wide}
  - {experiment: informed}
data:
  validation_min_plays: 500
