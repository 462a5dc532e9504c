"""The two-level evaluation of a generator of positions: are they valid, and are they like real ones?"""
