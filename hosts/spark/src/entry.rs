//! Calls from the JVM: the methods of `Native`.
//!
//! An error or a panic becomes an exception. A handle is a key and not a pointer, so one that is used
//! after it was closed, or from two threads, cannot corrupt memory.

#![expect(unsafe_code, reason = "the JVM finds these functions by their unmangled names")]

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use jni::errors::{ErrorPolicy, ThrowRuntimeExAndDefault};
use jni::objects::{JByteArray, JLongArray, JObject};
use jni::strings::JNIString;
use jni::{Env, EnvUnowned, jni_str};
use parking_lot::Mutex;
use photic_kernels::Error;

use crate::execution::Execution;
use crate::plan;
use crate::task::Task;
use crate::wire::steps::{Step, parse};

static EXECUTIONS: Mutex<BTreeMap<i64, Arc<Execution>>> = Mutex::new(BTreeMap::new());
static LAST_HANDLE: AtomicI64 = AtomicI64::new(0);

// SAFETY (all of `no_mangle` here): each name is that of one method of one class, so no other
// library exports it, and each signature is the one that `Native.java` declares.

#[unsafe(no_mangle)]
extern "system" fn Java_photic_spark_Native_check<'a>(
    mut env: EnvUnowned<'a>,
    _class: JObject<'a>,
    steps: JByteArray<'a>,
) -> bool {
    let check = |env: &mut Env<'a>| -> Outcome<_> {
        // They come as deeply nested as in a request, and a little more.
        let [[steps]]: [[Vec<Step>; 1]; 1] = parse(&env.convert_byte_array(steps)?)?;
        Ok(plan::build(&steps, vec![0; steps.len()], &Task::default())?.can_fail)
    };
    env.with_env(check).resolve::<Throw>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_photic_spark_Native_start<'a>(
    mut env: EnvUnowned<'a>,
    _class: JObject<'a>,
    task: JObject<'a>,
    request: JByteArray<'a>,
) -> i64 {
    let start = |env: &mut Env<'a>| -> Outcome<_> {
        let request = parse(&env.convert_byte_array(request)?)?;
        let execution = Execution::start(&request, Task::new(env.new_global_ref(task)?))?;
        let handle = LAST_HANDLE.fetch_add(1, Relaxed) + 1;
        EXECUTIONS.lock().insert(handle, Arc::new(execution));
        Ok(handle)
    };
    env.with_env(start).resolve::<Throw>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_photic_spark_Native_next<'a>(
    mut env: EnvUnowned<'a>,
    _class: JObject<'a>,
    handle: i64,
) -> JByteArray<'a> {
    let next = |env: &mut Env<'a>| -> Outcome<_> {
        let closed = || Error::Internal("a closed plan was read".into());
        Ok(match find(handle).ok_or_else(closed)?.next()? {
            Some(buffer) => env.byte_array_from_slice(&buffer)?,
            None => JByteArray::default(),
        })
    };
    env.with_env(next).resolve::<Throw>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_photic_spark_Native_spill<'a>(
    mut env: EnvUnowned<'a>,
    _class: JObject<'a>,
    handle: i64,
    bytes: i64,
) {
    let spill = |_: &mut Env<'a>| -> Outcome<_> {
        Ok(find(handle).map_or(Ok(()), |execution| execution.spill(bytes as usize))?)
    };
    env.with_env(spill).resolve::<Throw>();
}

#[unsafe(no_mangle)]
extern "system" fn Java_photic_spark_Native_close<'a>(
    mut env: EnvUnowned<'a>,
    _class: JObject<'a>,
    handle: i64,
) -> JLongArray<'a> {
    let close = |env: &mut Env<'a>| -> Outcome<_> {
        let execution = EXECUTIONS.lock().remove(&handle);
        let metrics = execution.map(|execution| execution.close()).unwrap_or_default();
        let array = JLongArray::new(env, metrics.len())?;
        array.set_region(env, 0, &metrics)?;
        Ok(array)
    };
    env.with_env(close).resolve::<Throw>()
}

#[unsafe(no_mangle)]
extern "system" fn Java_photic_spark_Native_running<'a>(_: EnvUnowned<'a>, _: JObject<'a>) -> i64 {
    EXECUTIONS.lock().len() as i64
}

fn find(handle: i64) -> Option<Arc<Execution>> {
    EXECUTIONS.lock().get(&handle).cloned()
}

type Outcome<T> = Result<T, Failure>;

struct Failure(Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<jni::errors::Error> for Failure {
    fn from(error: jni::errors::Error) -> Self {
        Self(Error::external(error))
    }
}

/// Throws the class by which `NativeTask` tells what has gone wrong.
struct Throw;

impl<T: Default> ErrorPolicy<T, Failure> for Throw {
    type Captures<'local: 'method, 'method> = ();

    fn on_error<'local: 'method, 'method>(
        env: &mut Env<'local>,
        (): &mut (),
        Failure(error): Failure,
    ) -> jni::errors::Result<T> {
        let class = match error {
            Error::Overflow { .. } => jni_str!("java/lang/ArithmeticException"),
            Error::External(_) => jni_str!("java/io/IOException"),
            _ => jni_str!("java/lang/RuntimeException"),
        };
        if !env.exception_check() {
            // It reports the exception that is now pending as an error.
            let _ = env.throw_new(class, JNIString::new(error.to_string()));
        }
        Ok(T::default())
    }

    fn on_panic<'local: 'method, 'method>(
        env: &mut Env<'local>,
        captures: &mut (),
        payload: Box<dyn std::any::Any + Send>,
    ) -> jni::errors::Result<T> {
        <ThrowRuntimeExAndDefault as ErrorPolicy<T, Error>>::on_panic(env, captures, payload)
    }
}
