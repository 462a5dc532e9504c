_target_: chessdiff.model.PieceTrunk
width: ${width}
channels: 64
layers: 3
heads: 2
readers: 0  # further layers that update only the three tokens at which a board is read
body: attention  # or convolutions
global_features: false  # add the move's facts to every token
experts: false  # four routed bodies, which need `curriculum`
choices: null  # the size of a head that scores the solver's moves
solver_only: false  # leave the defender's boards to the other embedders
