# @package objective.rating
_target_: chessdiff.model.stratified_loss
_partial_: true
thresholds: [0.37, 0.74]  # in spreads of the ratings: about 180 and 360 points
powers: [3, 4]  # of the error, beyond each threshold
