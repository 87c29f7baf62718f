//! What sensors measure.

use bytes::Bytes;

use super::geometry_msgs::{Quaternion, Vector3};
use super::std_msgs::Header;

messages! {
    /// One sweep of a laser: ranges in metres, at even angles.
    LaserScan = "sensor_msgs/LaserScan" {
        header: Header,
        angle_min: f32,
        angle_max: f32,
        angle_increment: f32,
        time_increment: f32,
        scan_time: f32,
        range_min: f32,
        range_max: f32,
        ranges: Vec<f32>,
        intensities: Vec<f32>,
    }
    /// Rows of pixels, `step` bytes each. A clone shares them.
    Image = "sensor_msgs/Image" {
        header: Header,
        height: u32,
        width: u32,
        encoding: String,
        is_bigendian: u8,
        step: u32,
        #[serde(with = "crate::msgs::blob")]
        data: Bytes,
    }
    /// A JPEG or PNG. A clone shares its bytes.
    CompressedImage = "sensor_msgs/CompressedImage" {
        header: Header,
        format: String,
        #[serde(with = "crate::msgs::blob")]
        data: Bytes,
    }
    /// A part of an image.
    RegionOfInterest = "sensor_msgs/RegionOfInterest" {
        x_offset: u32,
        y_offset: u32,
        height: u32,
        width: u32,
        do_rectify: bool,
    }
    /// A camera's calibration. ROS 1 writes `d`, `k`, `r` and `p` as capitals.
    CameraInfo = "sensor_msgs/CameraInfo" {
        header: Header,
        height: u32,
        width: u32,
        distortion_model: String,
        d: Vec<f64>,
        k: [f64; 9],
        r: [f64; 9],
        p: [f64; 12],
        binning_x: u32,
        binning_y: u32,
        roi: RegionOfInterest,
    }
    /// An orientation, a rate of turn and an acceleration.
    Imu = "sensor_msgs/Imu" {
        header: Header,
        orientation: Quaternion,
        orientation_covariance: [f64; 9],
        angular_velocity: Vector3,
        angular_velocity_covariance: [f64; 9],
        linear_acceleration: Vector3,
        linear_acceleration_covariance: [f64; 9],
    }
    /// The kind of a satellite fix.
    NavSatStatus = "sensor_msgs/NavSatStatus" {
        status: i8,
        service: u16,
    }
    /// A position on Earth, in degrees and metres.
    NavSatFix = "sensor_msgs/NavSatFix" {
        header: Header,
        status: NavSatStatus,
        latitude: f64,
        longitude: f64,
        altitude: f64,
        position_covariance: [f64; 9],
        position_covariance_type: u8,
    }
    /// A battery's charge and health. `percentage` is from 0 to 1.
    BatteryState = "sensor_msgs/BatteryState" {
        header: Header,
        voltage: f32,
        temperature: f32,
        current: f32,
        charge: f32,
        capacity: f32,
        design_capacity: f32,
        percentage: f32,
        power_supply_status: u8,
        power_supply_health: u8,
        power_supply_technology: u8,
        present: bool,
        cell_voltage: Vec<f32>,
        cell_temperature: Vec<f32>,
        location: String,
        serial_number: String,
    }
    /// The state of named joints.
    JointState = "sensor_msgs/JointState" {
        header: Header,
        name: Vec<String>,
        position: Vec<f64>,
        velocity: Vec<f64>,
        effort: Vec<f64>,
    }
    /// A joystick's axes and buttons.
    Joy = "sensor_msgs/Joy" {
        header: Header,
        axes: Vec<f32>,
        buttons: Vec<i32>,
    }
    /// One value of each point in a cloud.
    PointField = "sensor_msgs/PointField" {
        name: String,
        offset: u32,
        datatype: u8,
        count: u32,
    }
    /// Packed points. A clone shares them.
    PointCloud2 = "sensor_msgs/PointCloud2" {
        header: Header,
        height: u32,
        width: u32,
        fields: Vec<PointField>,
        is_bigendian: bool,
        point_step: u32,
        row_step: u32,
        #[serde(with = "crate::msgs::blob")]
        data: Bytes,
        is_dense: bool,
    }
    /// One distance, in metres.
    Range = "sensor_msgs/Range" {
        header: Header,
        radiation_type: u8,
        field_of_view: f32,
        min_range: f32,
        max_range: f32,
        range: f32,
    }
    /// In degrees Celsius.
    Temperature = "sensor_msgs/Temperature" {
        header: Header,
        temperature: f64,
        variance: f64,
    }
    /// From 0 to 1.
    RelativeHumidity = "sensor_msgs/RelativeHumidity" {
        header: Header,
        relative_humidity: f64,
        variance: f64,
    }
    /// In pascals.
    FluidPressure = "sensor_msgs/FluidPressure" {
        header: Header,
        fluid_pressure: f64,
        variance: f64,
    }
    /// In teslas.
    MagneticField = "sensor_msgs/MagneticField" {
        header: Header,
        magnetic_field: Vector3,
        magnetic_field_covariance: [f64; 9],
    }
}

#[allow(missing_docs)]
impl NavSatStatus {
    pub const STATUS_NO_FIX: i8 = -1;
    pub const STATUS_FIX: i8 = 0;
    pub const STATUS_SBAS_FIX: i8 = 1;
    pub const STATUS_GBAS_FIX: i8 = 2;
    pub const SERVICE_GPS: u16 = 1;
    pub const SERVICE_GLONASS: u16 = 2;
    pub const SERVICE_COMPASS: u16 = 4;
    pub const SERVICE_GALILEO: u16 = 8;
}

#[allow(missing_docs)]
impl NavSatFix {
    pub const COVARIANCE_TYPE_UNKNOWN: u8 = 0;
    pub const COVARIANCE_TYPE_APPROXIMATED: u8 = 1;
    pub const COVARIANCE_TYPE_DIAGONAL_KNOWN: u8 = 2;
    pub const COVARIANCE_TYPE_KNOWN: u8 = 3;
}

#[allow(missing_docs)]
impl BatteryState {
    pub const POWER_SUPPLY_STATUS_UNKNOWN: u8 = 0;
    pub const POWER_SUPPLY_STATUS_CHARGING: u8 = 1;
    pub const POWER_SUPPLY_STATUS_DISCHARGING: u8 = 2;
    pub const POWER_SUPPLY_STATUS_NOT_CHARGING: u8 = 3;
    pub const POWER_SUPPLY_STATUS_FULL: u8 = 4;
    pub const POWER_SUPPLY_HEALTH_UNKNOWN: u8 = 0;
    pub const POWER_SUPPLY_HEALTH_GOOD: u8 = 1;
    pub const POWER_SUPPLY_HEALTH_OVERHEAT: u8 = 2;
    pub const POWER_SUPPLY_HEALTH_DEAD: u8 = 3;
    pub const POWER_SUPPLY_HEALTH_OVERVOLTAGE: u8 = 4;
    pub const POWER_SUPPLY_HEALTH_UNSPEC_FAILURE: u8 = 5;
    pub const POWER_SUPPLY_HEALTH_COLD: u8 = 6;
    pub const POWER_SUPPLY_HEALTH_WATCHDOG_TIMER_EXPIRE: u8 = 7;
    pub const POWER_SUPPLY_HEALTH_SAFETY_TIMER_EXPIRE: u8 = 8;
    pub const POWER_SUPPLY_TECHNOLOGY_UNKNOWN: u8 = 0;
    pub const POWER_SUPPLY_TECHNOLOGY_NIMH: u8 = 1;
    pub const POWER_SUPPLY_TECHNOLOGY_LION: u8 = 2;
    pub const POWER_SUPPLY_TECHNOLOGY_LIPO: u8 = 3;
    pub const POWER_SUPPLY_TECHNOLOGY_LIFE: u8 = 4;
    pub const POWER_SUPPLY_TECHNOLOGY_NICD: u8 = 5;
    pub const POWER_SUPPLY_TECHNOLOGY_LIMN: u8 = 6;
}

#[allow(missing_docs)]
impl PointField {
    pub const INT8: u8 = 1;
    pub const UINT8: u8 = 2;
    pub const INT16: u8 = 3;
    pub const UINT16: u8 = 4;
    pub const INT32: u8 = 5;
    pub const UINT32: u8 = 6;
    pub const FLOAT32: u8 = 7;
    pub const FLOAT64: u8 = 8;
}

#[allow(missing_docs)]
impl Range {
    pub const ULTRASOUND: u8 = 0;
    pub const INFRARED: u8 = 1;
}
