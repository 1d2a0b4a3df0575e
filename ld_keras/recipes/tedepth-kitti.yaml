# TEDepth as published for KITTI: its best ensemble there, three members under the ranking mixer (Table VII).
#   make train RECIPE=tedepth-kitti DATA=kitti SET="train_list=eigen_train.txt val_list=eigen_test.txt"
# It needs GPUs, and Conformer's weights: encoder_weights={bts-conformer: FILE}.
# The paper reports AbsRel 0.056; we have not run it at full length.
frame_crop: [352, 1216]
input_size: [352, 1216]
crop_size: [352, 704]
max_depth_m: 80
roll_deg: 1
steps: 256900  # 50 epochs over 7/8 of 23,488 frames.
mixer_steps: 36700  # And over 1/8.
mixer: ranking
members:
  - bts-resnext101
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
