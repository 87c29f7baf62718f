//! The tree of frames.

use super::geometry_msgs::TransformStamped;

messages! {
    /// Edges of the tree. ROS 1's older `tf/tfMessage` is read as this too.
    TFMessage = "tf2_msgs/TFMessage" {
        transforms: Vec<TransformStamped>,
    }
}
