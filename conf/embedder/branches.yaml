_target_: chessdiff.model.BranchTrunk
net: ???
width: ${width}
hidden: 128
dropout: 0.1
main_only: false  # leave out the less likely moves
