train: null  # a file, folder, pattern or list; null downloads the official database
parts: null  # [first, end]: only those of its files, counted from 0
portion: null  # [from, to] between 0 and 1: only that stretch of the training records that pass the filters
validation: null  # null splits `train` by position
holdout: 0.0  # with no `validation`, a further share of the positions to validate on, for small files
folds: null  # or so many folds by position, to validate on each in turn
fold: 0

min_plays: null  # filters, for training and validation alike
max_deviation: null
limit: null  # the first so many training records that pass the filters
validation_limit: null
validation_min_plays: null  # in place of min_plays, for validation alone

maia_limit: 0  # how many records get Maia-1500's move probabilities as targets; null for all
auxiliary_nets: []  # nets whose opinions, values and likeliest moves are targets too, for those records
teacher: null  # a bundle whose ratings to learn from; records then need no rating of their own
teacher_ratings: null  # or a CSV of a teacher's ratings of the training puzzles, by id
teacher_share: 0.7  # how far to move the target from the true rating towards the teacher's
full_weight_plays: null  # a training puzzle with fewer plays than this counts for less, in proportion
copies:  # the share of puzzles to add each altered copy of
  {key_moves: 0, thinned: 0, bare: 0, tails: 0, free_pieces: 0, ahead: 0, unfinished: 0, spoilt: 0}
copy_weight: 0.5  # of a copy, beside its original

use_setup_move: false  # also show the board before the opponent's set-up move
final_position: false  # also show the board after the last move
max_boards: null  # show only the first so many boards
play_on: false  # show a lone key move with the plies that a small search guesses after it

live: []  # inputs to compute for each batch and not store, to save disk
also_store: []  # more inputs to cache in the same pass of the nets, for a later run
int8: true  # run frozen nets in int8
nets: null  # a folder of engine nets; null for CHESSDIFF_NETS, or to download them
cache: null  # null for the user's cache folder
workers: null  # processes that build the cache; null for all cores
scheduler: null  # a Dask scheduler's address, to build the cache on its workers
device: cpu  # where frozen nets run: cpu or cuda
batch_size: 256  # over all devices together
