_target_: chessdiff.model.SquaresTrunk
net: ???
width: ${width}
squares: [origin, target, king, mean, rival_origin, rival_target]
dropout: 0.15
solver_only: false  # skip the defender's boards
