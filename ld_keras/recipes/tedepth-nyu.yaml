# TEDepth as published for NYU Depth v2: its best ensemble there, five members under the concatenation mixer (Table VI).
#   make train RECIPE=tedepth-nyu DATA=nyu SET="train_list=nyu_train.txt val_list=nyu_test.txt"
# It needs GPUs, and Conformer's weights: encoder_weights={bts-conformer: FILE}.
# The paper reports AbsRel 0.100; we have not run it at full length.
input_size: [480, 640]
crop_size: [416, 544]
max_depth_m: 10
roll_deg: 2.5
steps: 265000  # 50 epochs over 7/8 of 24,231 frames.
mixer_steps: 37900  # And over 1/8.
mixer: concatenation
members:
  - bts-resnet101
  - bts-densenet161
  - bts-r50-vit
  - bts-conformer
  - bts-volo
zoom: 1
colour_chance: 0.5
batch_size: 4
learning_rate: 1.0e-4
mixer_learning_rate: 1.0e-4
encoder_rate: 1
decay_decoder: false
adam_epsilon: 1.0e-6
schedule: polynomial
checkpoint_every: 1000
validate_every: 10000
