<?xml version="1.0"?>
<!--
  Yang et al.'s quadruped: a box, and four legs of two segments on pitch joints, 14 degrees of freedom in all.
  The paper gives the height (0.8 m), the joints' names and, by how far the feet sink, the wet weight (328 N).
  Every other number is our choice.
-->
<robot name="motor" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="solids.xacro"/>

  <xacro:property name="height" value="0.8"/>
  <xacro:property name="wet_weight" value="328"/>

  <xacro:property name="body" value="${xacro.dotify(dict(x=0.9, y=0.5, z=0.16))}"/>
  <xacro:property name="hip" value="${xacro.dotify(dict(x=0.38, y=0.34))}"/>
  <xacro:property name="leg" value="${xacro.dotify(dict(radius=0.035, mass=3.0))}"/>
  <xacro:property name="foot" value="${xacro.dotify(dict(radius=0.022, mass=1.5))}"/>
  <xacro:property name="toe_radius" value="0.025"/>
  <!-- Both segments have this length, so that the robot stands at its height with each 0.5 rad from upright. -->
  <xacro:property name="length" value="${(height - toe_radius) / (2 * cos(0.5))}"/>

  <!-- The body has whatever mass makes up the wet weight in sea water. Its ballast lies low. -->
  <xacro:property name="wedge_in_ankle" value="${2/3 * foot.radius**3 * tan(1.0)}"/>
  <xacro:property name="limb_volume"
                  value="${pi * (length * leg.radius**2 + (length - toe_radius) * foot.radius**2) + 4/3 * pi * toe_radius**3 - wedge_in_ankle}"/>
  <xacro:property name="mass" value="${wet_weight / 9.81 + 1025 * (body.x * body.y * body.z + 4 * limb_volume)}"/>
  <link name="base_link">
    <xacro:box_inertial mass="${mass - 4 * (leg.mass + foot.mass)}" x="${body.x}" y="${body.y}" z="${body.z / 2}"
                        xyz="0 0 -0.04"/>
    <xacro:solid material="hull"><box size="${body.x} ${body.y} ${body.z}"/></xacro:solid>
  </link>

  <xacro:macro name="limb" params="name front left">
    <joint name="${name}_hip" type="revolute">
      <parent link="base_link"/>
      <child link="${name}_leg"/>
      <origin xyz="${front * hip.x} ${left * hip.y} 0"/>
      <axis xyz="0 1 0"/>
      <limit lower="-1.5" upper="1.5" effort="150" velocity="8"/>
    </joint>
    <link name="${name}_leg">
      <xacro:rod_inertial mass="${leg.mass}" radius="${leg.radius}" length="${length}" xyz="0 0 ${-length / 2}"/>
      <xacro:solid material="limb" xyz="0 0 ${-length / 2}">
        <cylinder radius="${leg.radius}" length="${length}"/>
      </xacro:solid>
    </link>

    <!-- The front ankles point backwards and the hind ones forwards. -->
    <joint name="${name}_ankle" type="revolute">
      <parent link="${name}_leg"/>
      <child link="${name}_foot"/>
      <origin xyz="0 0 ${-length}"/>
      <axis xyz="0 1 0"/>
      <limit lower="${-2.6 if front == 1 else 0.1}" upper="${-0.1 if front == 1 else 2.6}" effort="150" velocity="8"/>
    </joint>
    <link name="${name}_foot">
      <xacro:rod_inertial mass="${foot.mass}" radius="${foot.radius}" length="${length}" xyz="0 0 ${-length / 2}"/>
      <xacro:solid material="limb" xyz="0 0 ${-(length - toe_radius) / 2}">
        <cylinder radius="${foot.radius}" length="${length - toe_radius}"/>
      </xacro:solid>
    </link>

    <joint name="${name}_toe_mount" type="fixed">
      <parent link="${name}_foot"/>
      <child link="${name}_toe"/>
      <origin xyz="0 0 ${-length}"/>
    </joint>
    <link name="${name}_toe">
      <xacro:solid material="rubber"><sphere radius="${toe_radius}"/></xacro:solid>
    </link>
  </xacro:macro>

  <xacro:limb name="lf" front="1" left="1"/>
  <xacro:limb name="rf" front="1" left="-1"/>
  <xacro:limb name="lh" front="-1" left="1"/>
  <xacro:limb name="rh" front="-1" left="-1"/>
</robot>
