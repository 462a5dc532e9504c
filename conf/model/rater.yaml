_target_: chessdiff.model.RatingModel
embedders: {}  # filled from the `embedder` group; set one to null to drop it
success: []  # sources of success probabilities: maia2 for the 22 columns, or nets' names
metadata: []  # other per-puzzle inputs for the head, such as column/1:Popularity
pool: before  # take the embedders' mean before the sequence layer, or after
normalise: true  # false makes the raw rating the target
mixer: null  # the size of a residual layer after the embedders' mean
mixer_layers: 1
head: 256
dropout: 0.1
themes: []
doubt: false  # a head that tells a line that is no solution; see data.copies.spoilt
