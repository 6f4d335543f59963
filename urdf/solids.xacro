<?xml version="1.0"?>
<!-- Shapes that are drawn and collide alike, and the inertias of uniform solids. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <material name="hull"><color rgba="0.95 0.72 0.15 1"/></material>
  <material name="limb"><color rgba="0.62 0.66 0.70 1"/></material>
  <material name="rubber"><color rgba="0.15 0.16 0.18 1"/></material>

  <xacro:macro name="solid" params="material xyz:='0 0 0' rpy:='0 0 0' *shape">
    <visual>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <geometry><xacro:insert_block name="shape"/></geometry>
      <material name="${material}"/>
    </visual>
    <collision>
      <origin xyz="${xyz}" rpy="${rpy}"/>
      <geometry><xacro:insert_block name="shape"/></geometry>
    </collision>
  </xacro:macro>

  <xacro:macro name="box_inertial" params="mass x y z xyz:='0 0 0'">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${mass * (y*y + z*z) / 12}" iyy="${mass * (x*x + z*z) / 12}" izz="${mass * (x*x + y*y) / 12}"
               ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>

  <!-- Along z. -->
  <xacro:macro name="rod_inertial" params="mass radius length xyz:='0 0 0'">
    <inertial>
      <origin xyz="${xyz}"/>
      <mass value="${mass}"/>
      <inertia ixx="${mass * (3*radius*radius + length*length) / 12}"
               iyy="${mass * (3*radius*radius + length*length) / 12}" izz="${mass * radius*radius / 2}"
               ixy="0" ixz="0" iyz="0"/>
    </inertial>
  </xacro:macro>
</robot>
