//! The values of the generator `json_tuple`, from one reading of the text.

use std::sync::{Arc, LazyLock};

use arrow::array::StringViewBuilder;
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::DataType::Utf8View;
use photic_kernels::Result;

use crate::compute::collections::{Collections, list_of};
use crate::function::{Kernel, TextWriter};
use crate::functions::spark::json_tree::Json;
use crate::registry::Param::Text;
use crate::registry::{Binder, Definition};
use crate::typed::TypedExpr;

/// An array with a string for each name among `args`, which follow the text of a JSON object.
///
/// Each is the last member of that name that is not null, or NULL. Text that is no object has none.
pub fn json_members(binder: &dyn Binder, args: Vec<TypedExpr>) -> Result<TypedExpr> {
    static MEMBERS: LazyLock<Definition> = LazyLock::new(|| {
        Definition::named("json_tuple", "")
            .takes([("json", Text), ("name", Text)])
            .variadic()
            .returns(list_of(&Utf8View))
            .handles_nulls()
            .cannot_fail()
            .cost(1000)
            .kernel(|_| Ok(kernel()))
    });
    MEMBERS.call(binder, args)
}

fn kernel() -> Kernel {
    Kernel::new(|call| {
        let (mut values, names) = (StringViewBuilder::new(), call.args.len() - 1);
        for row in (0..call.len).map(|row| call.row(row)) {
            let json = if row.has(0) { Json::parse(row.text(0)?) } else { None };
            let members = if let Some(Json::Object(members)) = &json { &members[..] } else { &[] };
            for at in 1..=names {
                let is_named = |own: &str| row.has(at) && own.as_bytes() == row.bytes(at);
                let found = members.iter().rfind(|(own, it)| is_named(own) && *it != Json::Null);
                values.append_option(found.map(|(_, value)| text_of(value)).transpose()?);
            }
        }
        let offsets = OffsetBuffer::from_repeated_length(names, call.len);
        Collections { offsets, columns: vec![Arc::new(values.finish())] }
            .into_flat(call.cx, &list_of(&Utf8View))
    })
}

fn text_of(value: &Json<'_>) -> Result<String> {
    TextWriter::text_of(|out| {
        value.write_bare(out);
        Ok(())
    })
}
