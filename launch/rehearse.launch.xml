<!-- Deploy to a simulated arm, which is started too. -->
<launch>
  <arg name="run" description="A run folder or a policy file"/>
  <arg name="profile" default="sim" description="A profile's name or file"/>
  <arg name="options" default="" description="More flags of sealegs deploy, such as --serve"/>
  <arg name="arm_options" default="" description="More flags of sealegs simulate, such as --fault delay=0.1"/>
  <include file="$(dirname)/sealegs.launch.py">
    <arg name="command" value="simulate"/>
    <arg name="run" value="$(var run)"/>
    <arg name="profile" value="$(var profile)"/>
    <arg name="flags" value="$(var arm_options)"/>
  </include>
  <include file="$(dirname)/sealegs.launch.py">
    <arg name="command" value="deploy --sim --yes"/>
    <arg name="run" value="$(var run)"/>
    <arg name="profile" value="$(var profile)"/>
    <arg name="flags" value="$(var options)"/>
  </include>
</launch>
