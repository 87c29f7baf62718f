//! Points, poses and motion, in metres, radians and seconds.

use super::Covariance;
use super::std_msgs::Header;

messages! {
    /// A direction with a length.
    Vector3 = "geometry_msgs/Vector3" {
        x: f64,
        y: f64,
        z: f64,
    }
    /// A [`Vector3`] with a time and a frame.
    Vector3Stamped = "geometry_msgs/Vector3Stamped" {
        header: Header,
        vector: Vector3,
    }
    /// A position.
    Point = "geometry_msgs/Point" {
        x: f64,
        y: f64,
        z: f64,
    }
    /// A [`Point`] with a time and a frame.
    PointStamped = "geometry_msgs/PointStamped" {
        header: Header,
        point: Point,
    }
    /// A position, in single precision.
    Point32 = "geometry_msgs/Point32" {
        x: f32,
        y: f32,
        z: f32,
    }
    /// A [`Quaternion`] with a time and a frame.
    QuaternionStamped = "geometry_msgs/QuaternionStamped" {
        header: Header,
        quaternion: Quaternion,
    }
    /// A position and an orientation.
    Pose = "geometry_msgs/Pose" {
        position: Point,
        orientation: Quaternion,
    }
    /// A [`Pose`] with a time and a frame.
    PoseStamped = "geometry_msgs/PoseStamped" {
        header: Header,
        pose: Pose,
    }
    /// A pose on a plane.
    Pose2D = "geometry_msgs/Pose2D" {
        x: f64,
        y: f64,
        theta: f64,
    }
    /// Poses in one frame.
    PoseArray = "geometry_msgs/PoseArray" {
        header: Header,
        poses: Vec<Pose>,
    }
    /// A pose and its uncertainty.
    PoseWithCovariance = "geometry_msgs/PoseWithCovariance" {
        pose: Pose,
        covariance: Covariance,
    }
    /// A [`PoseWithCovariance`] with a time and a frame.
    PoseWithCovarianceStamped = "geometry_msgs/PoseWithCovarianceStamped" {
        header: Header,
        pose: PoseWithCovariance,
    }
    /// How one frame lies in another.
    Transform = "geometry_msgs/Transform" {
        translation: Vector3,
        rotation: Quaternion,
    }
    /// How the child frame lies in the header's.
    TransformStamped = "geometry_msgs/TransformStamped" {
        header: Header,
        child_frame_id: String,
        transform: Transform,
    }
    /// A velocity, such as a robot is commanded with.
    Twist = "geometry_msgs/Twist" {
        linear: Vector3,
        angular: Vector3,
    }
    /// A [`Twist`] with a time and a frame.
    TwistStamped = "geometry_msgs/TwistStamped" {
        header: Header,
        twist: Twist,
    }
    /// A velocity and its uncertainty.
    TwistWithCovariance = "geometry_msgs/TwistWithCovariance" {
        twist: Twist,
        covariance: Covariance,
    }
    /// A [`TwistWithCovariance`] with a time and a frame.
    TwistWithCovarianceStamped = "geometry_msgs/TwistWithCovarianceStamped" {
        header: Header,
        twist: TwistWithCovariance,
    }
    /// An acceleration.
    Accel = "geometry_msgs/Accel" {
        linear: Vector3,
        angular: Vector3,
    }
    /// A force and a torque.
    Wrench = "geometry_msgs/Wrench" {
        force: Vector3,
        torque: Vector3,
    }
    /// A [`Wrench`] with a time and a frame.
    WrenchStamped = "geometry_msgs/WrenchStamped" {
        header: Header,
        wrench: Wrench,
    }
    /// The corners of an outline.
    Polygon = "geometry_msgs/Polygon" {
        points: Vec<Point32>,
    }
    /// A [`Polygon`] with a time and a frame.
    PolygonStamped = "geometry_msgs/PolygonStamped" {
        header: Header,
        polygon: Polygon,
    }
}

/// An orientation. The default is no rotation.
#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename = "geometry_msgs/Quaternion")]
#[allow(missing_docs)]
pub struct Quaternion {
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub w: f64,
}

impl Default for Quaternion {
    fn default() -> Self {
        Self { x: 0.0, y: 0.0, z: 0.0, w: 1.0 }
    }
}

impl crate::msgs::Message for Quaternion {
    const NAME: &str = "geometry_msgs/Quaternion";
    const DEFINITION: Option<&str> = None;
}
