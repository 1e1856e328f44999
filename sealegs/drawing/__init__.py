"""Pictures and videos of an arm in its scene. They need no display and no OpenGL."""
