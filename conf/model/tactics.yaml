# Also predicts the Lichess themes that the board does not decide.
defaults:
  - rater

themes: [
  attraction, capturingDefender, clearance, defensiveMove, deflection, discoveredAttack, exposedKing, fork,
  hangingPiece, interference, intermezzo, kingsideAttack, pin, queensideAttack, quietMove, sacrifice, skewer,
  trappedPiece, xRayAttack, zugzwang
]
