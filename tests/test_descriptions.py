"""Descriptions as makers write them and as people save them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import mujoco
import numpy as np
import pybullet
import pytest
import trimesh
from arms import ARMS, BULLET, five_joints, inertial, joint, link, maker, robot, shape, turned, write_arm
from conftest import assert_refused, make_world, play
from hypothesis import given
from hypothesis import strategies as st

import sealegs
from sim.description import xacro_file
from sim.description.loading import describe
from sim.description.settings import Robot
from sim.kinematics import Chain
from sim.world import WorldSettings

XACRO = '<robot name="ours" xmlns:xacro="http://www.ros.org/wiki/xacro">{}</robot>'
PACKAGE = "<package><name>{}</name></package>"


@pytest.fixture(autouse=True)
def no_ros_sourced(monkeypatch):
    for name in ("AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"):
        monkeypatch.delenv(name, raising=False)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def read(path, **settings):
    return describe(Robot(robot=str(path), **settings))


def lever(*parts):
    """One joint, whose link has these parts."""
    return [
        link("base"),
        link("bar", inertial(1), *parts),
        joint("j", "base", "bar"),
        link("tip"),
        joint("end", "bar", "tip", "fixed", "1 0 0"),
    ]


def extent(boxes):
    corners = [
        box.matrix()[:3] @ (*(np.subtract(signs, 0.5) * box.size), 1) for box in boxes for signs in np.ndindex(2, 2, 2)
    ]
    return np.ptp(corners, axis=0)


def tip_at(arm, q):
    return Chain(arm).frames(np.array([q], float))[0, -1]


@pytest.mark.parametrize("found_by", ["nearness", "a sourced ROS", "the option"])
def test_meshes_of_one_name_come_each_from_its_own_package(tmp_path, monkeypatch, found_by):
    far = tmp_path / ("ws/src/download-main" if found_by == "nearness" else "opt/ros/share/hand")
    for folder, name, side in ((tmp_path / "ws/src/arm", "arm", 0.1), (far, "hand", 0.3)):
        write(folder / "package.xml", PACKAGE.format(name))
        trimesh.creation.box([side] * 3).export(folder / "base.stl")
    meshes = {name: shape(f'<mesh filename="package://{name}/base.stl"/>') for name in ("arm", "hand")}
    path = write(tmp_path / "ws/src/arm/urdf/a.urdf", robot(link("base", meshes["arm"]), *lever(meshes["hand"])[1:]))
    if found_by == "a sourced ROS":
        monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "opt/ros"))
    arm = read(path, packages={"hand": str(far)} if found_by == "the option" else {}).arm
    assert extent(arm.base) == pytest.approx([0.1] * 3, abs=1e-3)
    assert extent(arm.links[0].boxes) == pytest.approx([0.3] * 3, abs=1e-3)


def test_a_dead_path_into_an_installed_package_is_followed_to_that_package(tmp_path):
    write(tmp_path / "package.xml", PACKAGE.format("arm"))
    trimesh.creation.box([0.1] * 3).export(tmp_path / "m.stl")
    mesh = shape('<mesh filename="file:///elsewhere/install/arm/share/arm/m.stl"/>')
    described = read(write(tmp_path / "urdf/a.urdf", robot(*lever(mesh))))
    assert not described.arm.guesses and extent(described.arm.links[0].boxes) == pytest.approx([0.1] * 3, abs=1e-3)


def test_a_lost_collision_mesh_is_named_with_the_places_searched_and_bars_a_real_arm(tmp_path):
    described = read(write(tmp_path / "a.urdf", robot(*lever(shape('<mesh filename="package://gone/m.stl"/>')))))
    assert all(
        word in described.notes[0] for word in ("package://gone/m.stl", str(tmp_path / "gone/m.stl"), "--package")
    )
    assert described.arm.guesses == ("arm.links.NAME.boxes",) and extent(described.arm.links[0].boxes)[0] >= 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_xacro_expands_without_ros(tmp_path, encoding):
    folder = tmp_path / "mes téléchargements" / "bras main"
    write(folder / "package.xml", PACKAGE.format("bras"))
    files = {
        "config/sizes.yaml": "# longueurs é\nbar: {length: 5e-1}\ntilt: !degrees 90\n",
        "urdf/parts.xacro": XACRO.format(
            f'<xacro:macro name="parts" params="l">{"".join(lever()).replace("1 0 0", "${l} 0 0")}</xacro:macro>'
        ),
        "urdf/top.urdf.xacro": XACRO.format(
            '<xacro:include filename="$(find bras)/urdf/parts.xacro"/><xacro:arg name="extra" default="0"/>'
            '<xacro:property name="file" value="$(find bras)/config/sizes.yaml"/>'
            '<xacro:property name="sizes" value="${xacro.load_yaml(file)}"/>'
            "<gazebo>$(find not_installed)/controllers.yaml</gazebo>"
            '<xacro:property name="extra" value="$(arg extra)"/>'
            "<xacro:parts l=\"${2 * sizes['bar']['length'] + extra * sin(sizes['tilt'])}\"/>"
        ),
    }
    for name, text in files.items():
        write(folder / name, "").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    arm = read(folder / "urdf/top.urdf.xacro", xacro_args={"extra": 0.25}).arm
    assert tip_at(arm, [0])[:, 3] == pytest.approx([1.25, 0, 0])


@pytest.mark.parametrize(
    "form", ["dae", "ascii stl", "two objects", "250,000 faces", "millimetres", "dae in centimetres"]
)
@pytest.mark.parametrize("language", ["urdf", "mjcf"])
def test_a_mesh_is_loaded_whole_and_at_its_size(tmp_path, form, language):
    size, scale = np.array([0.4, 0.1, 0.2]), 1
    box, name = trimesh.creation.box(size), "m.dae" if "dae" in form else "m.obj" if form == "two objects" else "m.STL"
    if form == "two objects":
        halves = [trimesh.creation.box(size * (0.25, 1, 1)).apply_translation((x, 0, 0)) for x in (-0.15, 0.15)]
        data = trimesh.Scene(halves).export(file_type="obj").encode()
        assert data.count(b"\no ") == 2
    elif form == "250,000 faces":
        data = trimesh.creation.icosphere(7, 0.5).apply_scale(size).export(file_type="stl")
    elif form == "millimetres":
        data, scale = box.apply_scale(1000).export(file_type="stl"), 0.001
    elif form == "ascii stl":
        data = box.export(file_type="stl_ascii").encode()
    else:
        data = box.apply_scale(1 if form == "dae" else 100).export(file_type="dae")
        data = (
            data if form == "dae" else data.replace(b"</asset>", b'<unit meter="0.01" name="centimeter"/></asset>', 1)
        )
    (tmp_path / name).write_bytes(data)
    scales = f'scale="{scale} {scale} {scale}"'
    text = robot(*lever(shape(f'<mesh filename="{name}" {scales}/>')))
    if language == "mjcf":
        own = '<inertial pos="0 0 0" mass="1" diaginertia="1e-3 1e-3 1e-3"/>' * (form != "two objects")
        text = f"""<mujoco><asset><mesh file="{name}" {scales}/></asset>
            <worldbody><body name="bar">{own}<joint name="j"/>
            <geom type="mesh" mesh="m"/></body></worldbody></mujoco>"""
    assert extent(read(write(tmp_path / "a.xml", text)).arm.links[0].boxes) == pytest.approx(size, abs=0.005)


def test_an_unreadable_mesh_is_not_dropped_in_silence(tmp_path):
    write(tmp_path / "m.stl", "version https://git-lfs\n")
    described = read(write(tmp_path / "a.urdf", robot(*lever(shape('<mesh filename="m.stl"/>')))))
    assert "m.stl" in described.notes[0] and described.arm.guesses


def test_training_runs_without_visual_meshes_and_says_so(cli):
    uris = ("file:///home/someone/a.dae", "package://gone/b.dae")
    extras = [link(f"cover{i}", shape(f'<mesh filename="{uri}"/>', tag="visual")) for i, uri in enumerate(uris)]
    write_arm(".", *extras, *(joint(f"on{i}", "base", f"cover{i}", "fixed") for i in range(2)))
    status, _, err = cli("train --out run --robot arm.urdf --steps 0")
    assert status == 0 and "cover0, cover1 will not be drawn" in err and uris[0] in err


def test_a_tool_frame_behind_two_rotated_fixed_joints_matches_a_hand_calculation(cli):
    parts = [
        link("a"),
        link("b"),
        joint("f1", "tip", "a", "fixed", "0 0.1 0", "0.3 -0.5 1.1"),
        joint("f2", "a", "b", "fixed", "0.2 0 0.05", "0 0.7 0"),
    ]
    write(Path("a.urdf"), robot(*lever(), *parts))
    shown = json.loads(cli("robot a.urdf --tip b --q -4e-1 --json")[1])
    first = turned("z", 1.1) @ turned("y", -0.5) @ turned("x", 0.3)
    assert (shown["tip"], shown["joints"][0]["name"], shown["joints"][0]["velocity"]) == ("b", "j", 3.1)
    assert shown["tip_position"] == pytest.approx(turned("z", -0.4) @ (np.array([1, 0.1, 0]) + first @ (0.2, 0, 0.05)))
    assert shown["tip_rotation"] == pytest.approx(turned("z", -0.4) @ first @ turned("y", 0.7))
    assert shown["fit"] is None and "does not fit" in shown["notes"][-1]


def test_mjcf_anchors_references_and_equalities_match_mujocos_own_kinematics(tmp_path):
    text = """<mujoco><default><geom size="0.03"/></default><worldbody><geom type="plane" size="1 1 1"/>
      <body name="prop" pos="1 0 0"><freejoint/><geom/></body>
      <body name="a" pos="0.1 0 0.2" euler="10 20 30"><joint name="yaw" pos="0.05 0 0" ref="25"/>
        <joint name="rise" type="slide" axis="0 1 1" range="-1 1"/><geom/>
        <body name="b" pos="0.3 0 0"><joint name="pitch" axis="0 1 0" pos="0 0 0.1" range="-90 90"/><geom/>
          <body name="c" pos="0.3 0 0"><joint name="level" axis="0 1 0"/><geom/>
            <site name="tcp" pos="0.1 0 0" euler="0 90 0"/></body></body></body></worldbody>
      <equality><joint joint1="level" joint2="pitch" polycoef="0.02 -1 0 0 0"/></equality></mujoco>"""
    arm, model = read(write(tmp_path / "é a.mjcf", "\ufeff" + text)).arm, mujoco.MjModel.from_xml_string(text)
    assert (arm.joint_names, arm.tip, arm.joints[0].lower) == (["yaw", "rise", "pitch"], "tcp", None)
    data = mujoco.MjData(model)
    data.qpos[7:] = 0.7, 0.2, -0.4, 0.42
    mujoco.mj_kinematics(model, data)
    ours = tip_at(arm, [0.7, 0.2, -0.4])
    assert ours == pytest.approx(np.column_stack([data.site_xmat[0].reshape(3, 3), data.site_xpos[0]]))


def test_mimicking_fingers_are_one_gripper_with_one_command(tmp_path):
    finger = inertial(0.05), shape('<box size="0.02 0.01 0.06"/>', "0 0 0.03")
    mimic = '<mimic joint="left" multiplier="-1" offset="0.02"/>'
    hand = [
        joint("right", "tcp", "r", "prismatic", "0 -0.025 0", axis="0 1 0", ends=(-0.02, 0.02), extra=mimic),
        joint("left", "tcp", "l", "prismatic", "0 0.005 0", axis="0 1 0", ends=(0, 0.04)),
        link("r", *finger),
        link("l", *finger),
    ]
    arm = read(write_arm(tmp_path, *hand)).arm
    assert len(arm.joints) == 5 and arm.gripper.joints == {"left": (0, 0.04)} and not arm.gripper.one_sided
    assert arm.gripper.opening == pytest.approx(0.08, abs=1e-3)
    assert arm.gripper.centre == pytest.approx((0, 0, 0.051), abs=2e-3)


def test_placeholders_are_pointed_out_and_no_real_arm_is_driven_on_them(cli):
    write(Path("p.yaml"), "state_topic: /s\ncontroller: c\ninterface: forward\nrate_hz: 100\ntable_height: 0")
    _, _, err = cli(f"train --out made --robot {BULLET}/kuka_iiwa/model.urdf --steps 0")
    assert "velocity limit of every joint is 10" in err and "placeholder" in err
    assert_refused(cli("deploy made --profile p.yaml --yes"), "real arm is not driven", "arm.joints.NAME.velocity")
    mended = read(BULLET / "kuka_iiwa/model.urdf", arm={"joints": {"all": {"velocity": 1.5, "effort": 100}}})
    assert (mended.arm.guesses, mended.notes, mended.arm.joints[3].velocity) == ((), [], 1.5)


@pytest.mark.parametrize("effort", [0, 10_000])
def test_an_effort_that_no_motor_has_is_replaced_so_that_the_arm_can_move(tmp_path, effort):
    path = write_arm(tmp_path)
    path.write_text(path.read_text().replace('effort="60"', f'effort="{effort}"'))
    world = make_world("track", robot=str(path))
    assert 10 < world.arm.joints[1].effort < 200
    with closing(world.make_env(world.space({}), 2, "pybullet")) as env:
        assert play(env)[1]["success"].all()


def test_the_pandas_own_file_has_placeholder_inertias_and_narrower_safety_limits(rig):
    described = read(BULLET / "franka_panda/panda.urdf")
    assert described.arm.joints[3].upper == -0.0698 and "safety_controller" in described.notes[0]
    assert any("panda_link3" in note and "placeholders" in note for note in described.notes)
    # The file says 0.1 kg m^2 for every link. Those taken from the shapes are near the maker's.
    ours, published = (np.trace(arm.links[2].inertial.inertia) for arm in (described.arm, rig.arm))
    assert 0.5 < ours / published < 2.5


def test_limits_inertias_and_shapes_can_be_overridden(tmp_path):
    changes = {
        "joints": {
            "all": {"acceleration": 4},
            "lift": {"upper": 1, "acceleration": 2, "stiffness": 900},
            "roll": {"locked": 0.5},
        },
        "links": {
            "lift_link": {
                "mass": 4,
                "inertia": [0.1, 0, 0, 0.2, 0, 0.2],
                "boxes": [{"centre": [0, 0, 0], "size": [0.1] * 3}],
            }
        },
        "servo": {"lag": 0.1},
    }
    rig = make_world("track", robot=str(write_arm(tmp_path)), arm=changes).set_up()[1]
    lift = rig.arm.links[1]
    assert rig.arm.limit("acceleration").tolist() == [4, 2, 4, 4] and rig.arm.joints[1].upper == 1
    assert (rig.stiffness[1], rig.damping[1], lift.inertial.mass) == pytest.approx((900, 90, 4))
    assert lift.inertial.principal()[0] == pytest.approx([0.1, 0.2, 0.2])
    assert extent(lift.boxes) == pytest.approx([0.1] * 3, abs=1e-3)
    assert tip_at(rig.arm, [0] * 4)[:, :3] == pytest.approx(turned("z", 0.5))


def test_two_arms_are_a_choice_for_the_user(cli):
    write(
        Path("two.urdf"),
        robot(link("base"), *five_joints("left_", at="0 0.5 0.1"), *five_joints("right_", at="0 -0.5 0.1")),
    )
    assert_refused(cli("train --out run --robot two.urdf"), "more than one arm", "--tip", "left_tcp", "right_tcp")
    shown = json.loads(cli("robot two.urdf --tip right_tcp --json")[1])
    assert [j["name"] for j in shown["joints"]] == [
        f"right_{name}" for name in ("pan", "lift", "elbow", "wrist", "roll")
    ]
    assert shown["joints"][0]["lower"] is None and shown["fit"]["layout"]["centre"][1] == -0.5


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (robot(*lever())[:-20], ["not well-formed", "line"]),
        ("", ["not well-formed"]),
        ("<sdf/>", ["<sdf>", "URDF"]),
        (robot(), ["0 links"]),
        (robot(*lever(), joint("back", "tip", "base")), ["cycle", "back"]),
        (robot(*lever(), joint("back", "tip", "bar")), ["cycle", "back"]),
        (robot(*lever(), joint("k", "tip", "hand")), ["'hand'", "missing"]),
        (robot(*lever(), link("stray")), ["stray", "No joint connects"]),
        (robot(*lever(), link("bar")), ["Two links", "bar"]),
        (robot(*lever()).replace("1 0 0", "1,0 0,0 0,0"), ["joint end", "1,0 0,0 0,0"]),
        (robot(*lever()).replace("1 0 0", "nan 0 0"), ["joint end", "finite"]),
        (robot(*lever()).replace('axis xyz="0 0 1"', 'axis xyz="0 0 0"'), ["joint j", "axis"]),
        (robot(*lever()).replace("revolute", "hinge"), ["hinge", "revolute"]),
        (robot(*lever()).replace("revolute", "fixed"), ["0 joints"]),
        (robot(*lever()).replace('upper="3"', 'upper="-3"'), ["range of motion", "arm.joints.j"]),
        (robot(*lever()).replace('value="1"', 'value="-1"'), ["link bar", "mass"]),
        (robot(*lever()).replace("<limit", '<mimic joint="j"/><limit'), ["mimic", "cycle"]),
        (robot(*lever()).replace("<limit", '<mimic joint="x"/><limit'), ["'x'", "missing"]),
        (XACRO.format('<xacro:include filename="a.xml"/>'), ["include loop", "a.xml"]),
        (XACRO.format('<xacro:include filename="b.xml"/>'), ["b.xml", "No such file"]),
        (XACRO.format('<xacro:include filename="$(find gone)/b.xml"/>'), ["package gone", "--package gone=DIR"]),
        (XACRO.format('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>'), ["calls itself"]),
        (XACRO.format('<xacro:property name="p" value="$(arg kind)"/><link name="${p}"/>'), ["--xacro-arg kind=VALUE"]),
        ('<mujoco><include file="a.xml"/></mujoco>', ["already included"]),
        ("<mujoco><worldbody><body><nope/></body></worldbody></mujoco>", ["MuJoCo refuses", "nope"]),
        (robot(*(link(f"l{i}") for i in range(2001))), ["2001 links", "2000"]),
        (robot(*lever(), "<!--", " " * 20_000_000, "-->"), ["20 MB"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_bad_description_gets_one_message(cli, text, words):
    write(Path("a.xml"), text)
    assert_refused(cli("robot a.xml"), "a.xml", *words)


def test_macros_that_multiply_without_end_are_cut_short(cli, monkeypatch):
    monkeypatch.setattr(xacro_file, "MAX_SECONDS", 0.2)
    macros = "".join(f'<xacro:macro name="m{i}"><xacro:m{i + 1}/><xacro:m{i + 1}/></xacro:macro>' for i in range(40))
    write(Path("a.xacro"), XACRO.format(f'{macros}<xacro:macro name="m40"/><xacro:m0/>'))
    assert_refused(cli("robot a.xacro"), "to expand")


@given(st.data())
def test_no_damage_to_a_file_gets_past_the_reader_as_a_crash(tmp_path_factory, data):
    pieces = robot(*lever(shape('<box size="1 0.1 0.1"/>'))).split('"')
    index = data.draw(st.sampled_from(range(3, len(pieces), 2)))
    pieces[index] = data.draw(
        st.sampled_from(["", "0", "-1", "1e300", "1e-300", "inf", "x", "0 0 0", "1 1", "tip", "base"])
    )
    try:
        arm = read(write(tmp_path_factory.getbasetemp() / "damaged.urdf", '"'.join(pieces))).arm
    except sealegs.InputError:
        return
    assert np.isfinite(tip_at(arm, [0.3])).all()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "iso-8859-1"])
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, encoding):
    trimesh.creation.box([0.1] * 3).export(tmp_path / "pièce un.stl")
    extra = link("cover", shape('<mesh filename="pièce un.stl"/>')), joint("on", "base", "cover", "fixed")
    clean = write_arm(tmp_path, *extra)
    text = (
        clean.read_text("utf-8").replace("\n", "\r\n").replace("?>", f' encoding="{encoding.removesuffix("-sig")}"?>')
    )
    saved = write(tmp_path / "Mes données (2)" / "BRAS é.URDF", "")
    saved.write_bytes(text.replace('xyz="0 0 0.1"', 'xyz=" 0\t0  1E-1 "').encode(encoding))
    shutil.copy(tmp_path / "pièce un.stl", saved.parent)
    assert read(saved).arm == read(clean).arm and read(saved).notes == []


def test_a_run_outlives_its_description_and_its_config_names_files_from_its_own_folder(cli):
    write_arm("project/robots")
    write(Path("project/c.yaml"), "robot: robots/arm.urdf\nslots: 4\nsteps: 1\n")
    assert cli("train --out made --config project/c.yaml")[0] == 0
    shutil.rmtree("project")
    assert json.loads(cli("train --out made --resume --steps 500 --json")[1])["steps"] >= 500
    assert json.loads(cli("eval made/policy.safetensors --trials 2 --episodes 1 --json")[1])["error"][0] < 0.02


@pytest.mark.parametrize(
    ("name", "tip", "joints", "opening", "scale"),
    [
        ("iiwa", "lbr_iiwa_link_7", 7, None, 0.95),
        ("xarm", "xarm_gripper_base_link", 6, 0.086, 0.81),
        ("ur5e", "tool0", 6, None, 1),
        ("fr3", "fr3_hand_tcp", 7, 0.08, 1),
        ("so101", "gripper_frame_link", 5, 0.065, 0.46),
        ("so101 as MJCF", "gripperframe", 5, 0.065, 0.46),
    ],
)
def test_makers_arms_work_unedited_at_full_size_and_speed(name, tip, joints, opening, scale):
    world = make_world("push", **maker(name))
    arm = world.arm
    assert (arm.tip, len(arm.joints), world.layout.scale) == (tip, joints, scale)
    assert (arm.gripper and arm.gripper.opening) == pytest.approx(opening, abs=0.004)
    tracking = world.around(arm, WorldSettings(task="track"), pytest.fail)
    assert (tracking.layout.scale, tracking.layout.speed) == (scale, 1)
    for engine in ("mujoco", "pybullet"):
        with closing(world.make_env(world.space({}), 2, engine)) as env:
            assert play(env)[1]["success"].all()


@pytest.mark.parametrize("name", ["iiwa", "xarm", "so101"])
def test_the_tip_is_where_pybullet_puts_it_from_the_file_itself(name):
    arm, client = read(maker(name)["robot"]).arm, {"physicsClientId": pybullet.connect(pybullet.DIRECT)}
    body = pybullet.loadURDF(str(ARMS[name]["robot"]), useFixedBase=True, **client)
    rows = [pybullet.getJointInfo(body, index, **client) for index in range(pybullet.getNumJoints(body, **client))]
    joints, links = ({row[column].decode(): row[0] for row in rows} for column in (1, 12))
    for q in arm.sample(5):
        for joint_name, value in zip(arm.joint_names, q, strict=True):
            pybullet.resetJointState(body, joints[joint_name], value, **client)
        position = pybullet.getLinkState(body, links[arm.tip], computeForwardKinematics=True, **client)[4]
        assert tip_at(arm, q)[:, 3] == pytest.approx(position, abs=1e-6)
    pybullet.disconnect(**client)


def test_one_arm_as_urdf_and_as_mjcf_is_the_same_arm():
    urdf, mjcf = (read(maker(name)["robot"]).arm for name in ("so101", "so101 as MJCF"))
    q = urdf.sample(20)
    assert Chain(urdf).frames(q)[:, -1, :, 3] == pytest.approx(Chain(mjcf).frames(q)[:, -1, :, 3], abs=1e-5)
    assert Chain(urdf).gravity_torque(q) == pytest.approx(Chain(mjcf).gravity_torque(q), abs=1e-4)
    assert mjcf.limit("effort").tolist() == [3.35] * 5
