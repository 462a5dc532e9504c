_target_: pytorch_lightning.Trainer
accelerator: cpu
devices: 1  # more train together under DDP
num_nodes: 1
precision: 32-true  # bf16-mixed is about twice as fast on processors that have bfloat16
max_epochs: 3
max_steps: -1
gradient_clip_val: 1.0
log_every_n_steps: 20
num_sanity_val_steps: 0
enable_model_summary: false
enable_progress_bar: true
