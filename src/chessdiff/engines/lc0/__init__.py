"""Maia and Leela nets in lc0's formats: finding, reading and running them."""
