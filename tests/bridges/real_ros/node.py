"""A vehicle's node, run by a Python that has real rclpy. It prints what it hears as JSON, until its input closes."""

import json
import math
import select
import sys

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Imu, NavSatFix, Range
from std_msgs.msg import Float32, String

rclpy.init(args=["--ros-args", "--disable-external-lib-logs"])
node, heard = rclpy.create_node("vehicle"), {}

fix, imu, odometry = NavSatFix(latitude=58.25, longitude=11.45), Imu(), Odometry()
fix.status.status = 0
imu.orientation.z, imu.orientation.w = math.sin(math.radians(25)), math.cos(math.radians(25))
odometry.pose.pose.orientation.z, odometry.pose.pose.orientation.w = 0.6, 0.8
odometry.twist.twist.linear.x = 1.5
sent = {"/fix": fix, "/imu/data": imu, "/odom": odometry}
sent |= {"/dvl/range": Range(range=4.0, max_range=50.0), "/smarc/depth": Float32(data=7.0)}
publishers = {
    topic: node.create_publisher(type(message), topic, qos_profile_sensor_data if topic == "/fix" else 10)
    for topic, message in sent.items()
}


def listen(kind, topic, qos, value_of):
    def take(message):
        if topic not in heard:
            heard[topic] = value_of(message)
            print(json.dumps({topic: heard[topic]}), flush=True)

    node.create_subscription(kind, topic, take, qos)


kept = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
listen(NavSatFix, "/auvdetect/contacts", kept, lambda one: [one.header.frame_id, one.latitude, one.longitude])
listen(String, "/auvdetect/contact_records", kept, lambda one: json.loads(one.data))
listen(DiagnosticArray, "/diagnostics", 10, lambda one: one.status[0].message)

while not select.select([sys.stdin], [], [], 0.05)[0]:
    for topic, message in sent.items():
        if hasattr(message, "header"):
            message.header.stamp = node.get_clock().now().to_msg()
        publishers[topic].publish(message)
    rclpy.spin_once(node, timeout_sec=0)
node.destroy_node()
rclpy.shutdown()
