use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::Deserialize;

/// A number of bytes, such as `64MiB`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(inline, with = "String")]
pub struct Size(pub usize);

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let bytes = text.parse::<ByteSize>().ok().and_then(|size| size.as_u64().try_into().ok());
        let size = bytes.filter(|&bytes| bytes > 0).map(Self);
        size.ok_or_else(|| format!("must be a size such as `512MiB`, not `{text}`"))
    }
}
