struct Camera {
  angle: f32,
  aspect: f32,  // Width over height.
  radius: f32,  // Of a point.
}

// The arguments of drawIndirect(). `instances` is also the sort's count.
struct Draw {
  vertices: u32,
  instances: atomic<u32>,
}

@group(0) @binding(0) var<uniform> camera: Camera;
// A position, and where along the knot it lies.
@group(0) @binding(1) var<storage, read> points: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> depths: array<f32>;
@group(0) @binding(3) var<storage, read_write> listed: array<u32>;
@group(0) @binding(4) var<storage, read_write> draw: Draw;

// In clip space, where w is the distance in front of the camera.
fn project(position: vec3f) -> vec4f {
  let turn = vec2f(cos(camera.angle), sin(camera.angle));
  let across = dot(position.xz, turn);
  let away = dot(position.xz, vec2f(-turn.y, turn.x));
  return vec4f(2.0 * across / camera.aspect, 2.0 * position.y, 0.0, 5.2 + away);
}

@compute @workgroup_size(256)
fn cull(@builtin(global_invocation_id) id: vec3u) {
  if id.x >= arrayLength(&points) { return; }
  let clip = project(points[id.x].xyz);
  if any(abs(clip.xy) > vec2f(clip.w)) { return; }
  let slot = atomicAdd(&draw.instances, 1u);
  depths[slot] = clip.w;
  listed[slot] = id.x;
}

struct Corner {
  @builtin(position) position: vec4f,
  @location(0) offset: vec2f,
  @location(1) color: vec3f,
}

@vertex
fn corner(@builtin(vertex_index) number: u32, @location(0) index: u32) -> Corner {
  let point = points[index];
  let offset = vec2f(f32(number & 1u), f32(number >> 1u)) * 2.0 - 1.0;
  let clip = project(point.xyz);
  let hue = 0.55 + 0.45 * cos(point.w + vec3f(0.0, 2.1, 4.2));
  let shade = clamp(1.6 - 0.16 * clip.w, 0.2, 1.0);
  return Corner(clip + vec4f(camera.radius * offset / vec2f(camera.aspect, 1.0), 0.0, 0.0), offset, hue * shade);
}

@fragment
fn disc(corner: Corner) -> @location(0) vec4f {
  return vec4f(corner.color, 1.0) * 0.6 * max(1.0 - dot(corner.offset, corner.offset), 0.0);
}
