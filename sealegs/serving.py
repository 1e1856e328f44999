"""`sealegs deploy --serve`: goals from the user's application, over ROS 2."""

from contextlib import suppress
from dataclasses import asdict
from typing import Any

from curriculum.errors import InputError, RobotFault
from robot_bridge.link import Goal, unfinished
from robot_bridge.plant import LivePlant
from sealegs.aiming import Target
from sealegs.console import say
from sealegs.scores import Scores
from sealegs.session import Session


def serve(target: Target, plant: LivePlant, session: Session, quiet: bool) -> Scores:
    """Until it is interrupted. The scores have one episode for each goal that was run to its end."""
    topic, results, fault = target.wiring.topic, [], None
    say(f"Holding still. Goals go to {topic('sealegs/goal')}, and results come on {topic('sealegs/result')}.", quiet)
    with suppress(KeyboardInterrupt):
        while True:
            sample = plant.look(errand="take_goal")
            plant.acknowledge()
            if sample.fault != fault:
                fault = sample.fault
                say(
                    f"{fault} The arm is at rest until {topic('sealegs/reset')} is called."
                    if fault
                    else "Holding still."
                )
            if sample.goal:
                result = _outcome(plant, session, sample.goal)
                detail = result["reason"] or ("" if result["error"] is None else f"{result['error'] * 100:.1f} cm")
                say(f"Goal {sample.goal.number}: {result['status']}. {detail}", quiet)
                if result["error"] is not None:
                    results.append((float(result["success"]), result["error"]))
                    session.save()
    if fault:
        raise RobotFault(f"{fault} The arm is at rest.")
    nothing: list[Any] = [None] * len(results)
    where = f"{target.kind.lower()} arm, serving goals"
    success, error = ([result[column] for result in results] for column in (0, 1))
    return Scores(where, 1, success, nothing, error, nothing, 0, 0, {}, recording=str(session.recording))


def _outcome(plant: LivePlant, session: Session, goal: Goal) -> dict[str, Any]:
    """Every goal gets one result, even if the process is interrupted on the way."""
    result = unfinished(goal.number, goal.stamp, "cancelled")
    try:
        result |= asdict(session.attempt(goal.points, goal.path, fresh=False))
    except InputError as error:
        result |= {"status": "refused", "reason": str(error)}
    except RobotFault as error:
        result |= {"status": "fault", "reason": str(error)}
    finally:
        plant.tell("result", result)
    return result
