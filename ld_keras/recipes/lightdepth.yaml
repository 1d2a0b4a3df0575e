# LightDepth as published: DenseNet-169 under the DenseDepth decoder, with curriculum A.
#   make train RECIPE=lightdepth DATA=kitti SET="train_list=eigen_train.txt val_list=eigen_test.txt"
# It needs a GPU. The paper reports AbsRel 0.070 on KITTI's Eigen split; we have not run it at full length.
model: lightdepth
frame_crop: [352, 1216]
input_size: [352, 1216]
crop_size: [256, 512]
max_depth_m: 80
zoom: 1
curriculum: A
steps: 106000
batch_size: 16
learning_rate: 1.0e-4
encoder_rate: 1
weight_decay: 0
schedule: stepped
checkpoint_every: 500
validate_every: 5000
