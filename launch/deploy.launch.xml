<!-- Deploy to a real arm. There is no terminal, so nothing moves until /sealegs/enable is called. -->
<launch>
  <arg name="run" description="A run folder or a policy file"/>
  <arg name="profile" description="A profile's name or file"/>
  <arg name="options" default="" description="More flags of sealegs deploy, such as --serve"/>
  <include file="$(dirname)/sealegs.launch.py">
    <arg name="command" value="deploy --enable-service"/>
    <arg name="run" value="$(var run)"/>
    <arg name="profile" value="$(var profile)"/>
    <arg name="flags" value="$(var options)"/>
  </include>
</launch>
