_target_: chessdiff.model.MoveFacts
width: ${width}
columns: []  # other per-board inputs to read beside the facts
