<!-- Test an arm. A real one does not move until /sealegs/enable is called. With sim:=true a simulated one is started. -->
<launch>
  <arg name="run" description="A run folder or a policy file"/>
  <arg name="profile" description="A profile's name or file"/>
  <arg name="sim" default="false" description="Start a simulated arm, and test that"/>
  <arg name="options" default="" description="More flags of sealegs hil, such as --junit hil.xml"/>
  <arg name="arm_options" default="" description="More flags of sealegs simulate, such as --fault delay=0.1"/>
  <include file="$(dirname)/sealegs.launch.py" if="$(var sim)">
    <arg name="command" value="simulate"/>
    <arg name="run" value="$(var run)"/>
    <arg name="profile" value="$(var profile)"/>
    <arg name="flags" value="$(var arm_options)"/>
  </include>
  <include file="$(dirname)/sealegs.launch.py" if="$(var sim)">
    <arg name="command" value="hil --sim --yes"/>
    <arg name="run" value="$(var run)"/>
    <arg name="profile" value="$(var profile)"/>
    <arg name="flags" value="$(var options)"/>
  </include>
  <include file="$(dirname)/sealegs.launch.py" unless="$(var sim)">
    <arg name="command" value="hil --enable-service"/>
    <arg name="run" value="$(var run)"/>
    <arg name="profile" value="$(var profile)"/>
    <arg name="flags" value="$(var options)"/>
  </include>
</launch>
