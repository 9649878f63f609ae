//! Calls into the JVM: the methods of `NativeTask`.

use std::sync::Arc;

use bytemuck::{cast_slice_mut, pod_read_unaligned};
use jni::objects::{Global, JByteArray, JObject, JValue};
use jni::{Env, JavaVM, jni_sig, jni_str};
use photic_kernels::{Error, Result};

/// The Spark task that a plan runs in. One that is only checked has none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Task(Option<Arc<Global<JObject<'static>>>>);

impl Task {
    pub(crate) fn new(task: Global<JObject<'static>>) -> Self {
        Self(Some(Arc::new(task)))
    }

    pub(crate) fn is_running(&self) -> bool {
        self.0.is_some()
    }

    /// The next buffer of the input `id`.
    pub(crate) fn read(&self, id: i32) -> Result<Option<Vec<u8>>> {
        self.call(|env, task| {
            let buffer =
                env.call_method(task, jni_str!("read"), jni_sig!("(I)[B"), &[id.into()])?;
            let buffer = env.cast_local::<JByteArray<'_>>(buffer.l()?)?;
            (!buffer.is_null()).then(|| used_part(env, &buffer)).transpose()
        })
    }

    /// Spark's own values of expression `id` of a step, for these rows.
    pub(crate) fn evaluate(&self, step: i32, id: i32, rows: &[u8]) -> Result<Vec<u8>> {
        self.call(|env, task| {
            let rows = env.byte_array_from_slice(rows)?;
            let args = [step.into(), id.into(), JValue::Object(&rows)];
            let values =
                env.call_method(task, jni_str!("evaluate"), jni_sig!("(II[B)[B"), &args)?;
            let values = env.cast_local::<JByteArray<'_>>(values.l()?)?;
            used_part(env, &values)
        })
    }

    /// Some bytes of a file, through Hadoop. It blocks, and any thread may call it.
    pub(crate) fn read_file(&self, file: i32, offset: i64, len: i32) -> Result<Vec<u8>> {
        self.call(|env, task| {
            let args = [file.into(), offset.into(), len.into()];
            let bytes = env.call_method(task, jni_str!("readFile"), jni_sig!("(IJI)[B"), &args)?;
            let bytes = env.cast_local::<JByteArray<'_>>(bytes.l()?)?;
            env.convert_byte_array(bytes)
        })
    }

    /// Asks Spark for `bytes` more, or gives them back if negative. Returns the change that was made.
    pub(crate) fn adjust_memory(&self, bytes: i64) -> Result<i64> {
        let args = [bytes.into()];
        self.call(|env, task| {
            env.call_method(task, jni_str!("adjustMemory"), jni_sig!("(J)J"), &args)?.j()
        })
    }

    /// Fails if Spark has killed the task.
    pub(crate) fn check_alive(&self) -> Result<()> {
        self.call(|env, task| {
            env.call_method(task, jni_str!("checkAlive"), jni_sig!("()V"), &[])?.v()
        })
    }

    fn call<T>(
        &self,
        method: impl FnOnce(&mut Env<'_>, &JObject<'_>) -> jni::errors::Result<T>,
    ) -> Result<T> {
        let task =
            self.0.as_ref().ok_or_else(|| Error::Internal("a checked plan was run".into()))?;
        let outcome = JavaVM::singleton().and_then(|vm| {
            // An I/O thread that stayed attached would keep the JVM from ending.
            vm.attach_current_thread_for_scope(|env| {
                // The task keeps its exception, and throws it when the query has failed.
                method(env, task).inspect_err(|_| env.exception_clear())
            })
        });
        outcome.map_err(Error::external)
    }
}

/// As much of `buffer` as its header says is in use.
fn used_part(env: &Env<'_>, buffer: &JByteArray<'_>) -> jni::errors::Result<Vec<u8>> {
    let mut len = [0_u8; 4];
    buffer.get_region(env, 0, cast_slice_mut(&mut len))?;
    let mut bytes = vec![0_u8; pod_read_unaligned::<u32>(&len) as usize];
    buffer.get_region(env, 0, cast_slice_mut(&mut bytes))?;
    Ok(bytes)
}
