<?xml version="1.0"?>
<!--
  A hexapod of 6 kg that weighs 15 N in the sea, to try `bathypod import` and `bathypod design` on. Every number is ours.
  Each leg has a hip that yaws, a hip that lifts, and a knee. It is drawn with its legs stretched out flat.
-->
<robot name="hexapod" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <link name="base_link">
    <inertial>
      <origin xyz="0 0 -0.01"/>
      <mass value="4.8"/>
      <inertia ixx="0.012" iyy="0.065" izz="0.074" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision><geometry><box size="0.4 0.16 0.06"/></geometry></collision>
  </link>

  <!-- A rod along its own x. -->
  <xacro:macro name="segment" params="name joint parent xyz yaw axis lower upper length mass">
    <joint name="${joint}" type="revolute">
      <parent link="${parent}"/>
      <child link="${name}"/>
      <origin xyz="${xyz}" rpy="0 0 ${yaw}"/>
      <axis xyz="${axis}"/>
      <limit lower="${lower}" upper="${upper}" effort="4" velocity="6"/>
    </joint>
    <link name="${name}">
      <inertial>
        <origin xyz="${length / 2} 0 0"/>
        <mass value="${mass}"/>
        <inertia ixx="${mass * 0.009**2 / 2}" iyy="${mass * length**2 / 12}" izz="${mass * length**2 / 12}" ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <collision>
        <origin xyz="${length / 2} 0 0" rpy="0 ${pi / 2} 0"/>
        <geometry><cylinder radius="0.009" length="${length}"/></geometry>
      </collision>
    </link>
  </xacro:macro>

  <xacro:macro name="leg" params="name front left">
    <xacro:segment name="${name}_coxa" joint="${name}_yaw" parent="base_link" xyz="${0.17 * front} ${0.09 * left} 0"
                   yaw="${left * (pi / 2 - 0.5 * front)}" axis="0 0 1" lower="-0.9" upper="0.9" length="0.05" mass="0.05"/>
    <xacro:segment name="${name}_femur" joint="${name}_lift" parent="${name}_coxa" xyz="0.05 0 0"
                   yaw="0" axis="0 1 0" lower="-1.2" upper="1.2" length="0.12" mass="0.08"/>
    <xacro:segment name="${name}_tibia" joint="${name}_knee" parent="${name}_femur" xyz="0.12 0 0"
                   yaw="0" axis="0 1 0" lower="0" upper="2.5" length="0.18" mass="0.07"/>
  </xacro:macro>

  <xacro:leg name="lf" front="1" left="1"/>
  <xacro:leg name="rf" front="1" left="-1"/>
  <xacro:leg name="lm" front="0" left="1"/>
  <xacro:leg name="rm" front="0" left="-1"/>
  <xacro:leg name="lh" front="-1" left="1"/>
  <xacro:leg name="rh" front="-1" left="-1"/>
</robot>
