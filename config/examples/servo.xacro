<?xml version="1.0"?>
<!--
  A hobby quadruped of 2 kg that weighs 2 N in fresh water, to try `bathypod import` on. Every number is ours.
  As many URDFs are, it is drawn with straight legs and has no foot links.
-->
<robot name="servo" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:property name="length" value="0.08"/>
  <xacro:property name="radius" value="0.008"/>
  <!-- The hull's height makes up the displacement. -->
  <xacro:property name="height" value="${((2 - 2 / 9.81) / 1000 - 8 * pi * radius**2 * length) / (0.24 * 0.12)}"/>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 -0.005"/>
      <mass value="1.68"/>
      <inertia ixx="0.0025" iyy="0.0085" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><box size="0.24 0.12 ${height}"/></geometry></collision>
  </link>

  <xacro:macro name="segment" params="name joint parent xyz">
    <joint name="${joint}" type="revolute">
      <parent link="${parent}"/>
      <child link="${name}"/>
      <origin xyz="${xyz}"/>
      <axis xyz="0 1 0"/>
      <limit lower="${-pi / 2}" upper="${pi / 2}" effort="1" velocity="6"/>
    </joint>
    <link name="${name}">
      <inertial>
        <origin xyz="0 0 ${-length / 2}"/>
        <mass value="0.04"/>
        <inertia ixx="2.2e-5" iyy="2.2e-5" izz="1.3e-6" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision>
        <origin xyz="0 0 ${-length / 2}"/>
        <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
      </collision>
    </link>
  </xacro:macro>

  <xacro:macro name="leg" params="name front left">
    <xacro:segment name="${name}_thigh" joint="${name}_hip" parent="base_link" xyz="${0.1 * front} ${0.07 * left} 0"/>
    <xacro:segment name="${name}_shin" joint="${name}_knee" parent="${name}_thigh" xyz="0 0 ${-length}"/>
  </xacro:macro>

  <xacro:leg name="lf" front="1" left="1"/>
  <xacro:leg name="rf" front="1" left="-1"/>
  <xacro:leg name="lh" front="-1" left="1"/>
  <xacro:leg name="rh" front="-1" left="-1"/>
</robot>
