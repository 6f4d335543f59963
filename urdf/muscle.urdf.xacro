<?xml version="1.0"?>
<!--
  A quadruped for McKibben muscles, with a three-joint neck. Every number is our choice.
  config/robots/muscle.yaml routes the muscles, whose ends sit on the rockers drawn here.
-->
<robot name="muscle" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="solids.xacro"/>

  <xacro:property name="length" value="0.27"/>
  <xacro:property name="neck_link" value="0.08"/>

  <!-- A hull for valves and ballast, on two skids that it lies on. Its mass gives about 100 N in water. -->
  <link name="base_link">
    <xacro:box_inertial mass="35.2" x="0.6" y="0.5" z="0.12" xyz="-0.004 0 -0.04"/>
    <xacro:solid material="hull"><box size="0.6 0.5 0.078"/></xacro:solid>
    <xacro:solid material="hull" xyz="0 0.21 -0.1675"><box size="0.4 0.012 0.255"/></xacro:solid>
    <xacro:solid material="hull" xyz="0 -0.21 -0.1675"><box size="0.4 0.012 0.255"/></xacro:solid>
  </link>

  <xacro:macro name="rocker" params="radius pitch">
    <visual>
      <origin rpy="0 ${pitch} 0"/>
      <geometry><box size="0.012 0.05 ${2 * radius}"/></geometry>
      <material name="rubber"/>
    </visual>
  </xacro:macro>

  <!-- A joint's damping includes that of the muscles' rubber. -->
  <xacro:macro name="limb" params="name front left">
    <joint name="${name}_hip" type="revolute">
      <parent link="base_link"/>
      <child link="${name}_thigh"/>
      <origin xyz="${front * 0.27} ${left * 0.30} 0"/>
      <axis xyz="0 1 0"/>
      <limit lower="${front * 0.65 - 0.5}" upper="${front * 0.65 + 0.5}" effort="100" velocity="8"/>
      <dynamics damping="0.6"/>
    </joint>
    <link name="${name}_thigh">
      <xacro:rod_inertial mass="0.45" radius="0.013" length="${length}" xyz="0 0 ${-length / 2}"/>
      <xacro:solid material="limb" xyz="0 0 ${-length / 2}"><cylinder radius="0.013" length="${length}"/></xacro:solid>
      <xacro:rocker radius="0.045" pitch="${-front * 0.65}"/>
    </link>

    <joint name="${name}_knee" type="revolute">
      <parent link="${name}_thigh"/>
      <child link="${name}_shank"/>
      <origin xyz="0 0 ${-length}"/>
      <axis xyz="0 1 0"/>
      <limit lower="${-front * 1.45 - 0.75}" upper="${-front * 1.45 + 0.75}" effort="60" velocity="8"/>
      <dynamics damping="0.4"/>
    </joint>
    <link name="${name}_shank">
      <xacro:rod_inertial mass="0.25" radius="0.012" length="${length}" xyz="0 0 ${-length / 2}"/>
      <xacro:solid material="limb" xyz="0 0 ${-length / 2}"><cylinder radius="0.012" length="${length}"/></xacro:solid>
      <xacro:rocker radius="0.028" pitch="${front * (1.45 - pi / 2)}"/>
    </link>

    <joint name="${name}_toe_mount" type="fixed">
      <parent link="${name}_shank"/>
      <child link="${name}_toe"/>
      <origin xyz="0 0 ${-length}"/>
    </joint>
    <link name="${name}_toe">
      <xacro:solid material="rubber"><sphere radius="0.02"/></xacro:solid>
    </link>
  </xacro:macro>

  <xacro:limb name="lf" front="1" left="1"/>
  <xacro:limb name="rf" front="1" left="-1"/>
  <xacro:limb name="lh" front="-1" left="1"/>
  <xacro:limb name="rh" front="-1" left="-1"/>

  <!-- The neck bends sideways. Each link has a crossbar for the ends of its muscles. -->
  <xacro:macro name="vertebra" params="name mass">
    <link name="${name}">
      <xacro:box_inertial mass="${mass}" x="${neck_link}" y="0.05" z="0.03" xyz="${neck_link / 2} 0 0"/>
      <xacro:solid material="limb" xyz="${neck_link / 2} 0 0"><box size="${neck_link} 0.024 0.04"/></xacro:solid>
      <visual>
        <origin xyz="0.007 0 0"/>
        <geometry><box size="0.012 0.056 0.012"/></geometry>
        <material name="rubber"/>
      </visual>
    </link>
  </xacro:macro>
  <xacro:macro name="neck_joint" params="name parent child">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="${neck_link} 0 0"/>
      <axis xyz="0 0 1"/>
      <limit lower="-0.35" upper="0.35" effort="5" velocity="4"/>
      <dynamics damping="0.05"/>
    </joint>
  </xacro:macro>

  <joint name="neck_mount" type="fixed">
    <parent link="base_link"/>
    <child link="neck_base"/>
    <origin xyz="0.3 0 0.02"/>
  </joint>
  <xacro:vertebra name="neck_base" mass="0.2"/>
  <xacro:neck_joint name="neck1" parent="neck_base" child="neck_lower"/>
  <xacro:vertebra name="neck_lower" mass="0.2"/>
  <xacro:neck_joint name="neck2" parent="neck_lower" child="neck_upper"/>
  <xacro:vertebra name="neck_upper" mass="0.2"/>
  <xacro:neck_joint name="neck3" parent="neck_upper" child="head"/>
  <xacro:vertebra name="head" mass="0.25"/>
</robot>
