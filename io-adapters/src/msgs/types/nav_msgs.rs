//! Maps, paths and odometry.

use super::Time;
use super::geometry_msgs::{Pose, PoseStamped, PoseWithCovariance, TwistWithCovariance};
use super::std_msgs::Header;

messages! {
    /// Where a robot reckons it is, and how it moves.
    Odometry = "nav_msgs/Odometry" {
        header: Header,
        child_frame_id: String,
        pose: PoseWithCovariance,
        twist: TwistWithCovariance,
    }
    /// Poses to pass through.
    Path = "nav_msgs/Path" {
        header: Header,
        poses: Vec<PoseStamped>,
    }
    /// The size and place of a grid.
    MapMetaData = "nav_msgs/MapMetaData" {
        map_load_time: Time,
        resolution: f32,
        width: u32,
        height: u32,
        origin: Pose,
    }
    /// Cells from 0 (free) to 100 (taken), or -1 (unknown).
    OccupancyGrid = "nav_msgs/OccupancyGrid" {
        header: Header,
        info: MapMetaData,
        data: Vec<i8>,
    }
}
