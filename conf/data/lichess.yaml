train: null  # a file, folder, pattern or list; null downloads the official database
validation: null  # null splits `train` by position
holdout: 0.0  # with no `validation`, a further share of the positions to validate on, for small files

min_plays: null  # filters, for training and validation alike
max_deviation: null
limit: null  # the first so many training records that pass the filters
validation_limit: null
teacher_limit: 0  # how many training records get Maia-1500's move probabilities as targets; null for all
lessons: []  # nets whose opinions, values and likeliest moves are targets too, for those records
teacher_ratings: null  # a CSV of another model's ratings of the training puzzles, by id
teacher_share: 0.7  # how far to aim from the true rating towards those
full_weight_plays: null  # a training puzzle with fewer plays than this counts for less, in proportion

use_setup_move: false  # also show the board before the opponent's set-up move
final_position: false  # also show the board after the last move
max_boards: null  # show only the first so many boards

also_store: []  # more inputs to cache in the same pass of the nets, for a later run
int8: true  # run frozen nets in int8
nets: null  # a folder of engine nets; null for CHESSDIFF_NETS, or to download them
cache: null  # null for the user's cache folder
workers: null  # processes that build the cache; null for all cores
scheduler: null  # a Dask scheduler's address, to build the cache on its workers
device: cpu  # where frozen nets run: cpu or cuda
batch_size: 256  # over all devices together
