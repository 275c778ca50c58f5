use burn::tensor::DType;

/// Why a tensor could not be read or built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The element type is none of f32, f16 and bf16.
    #[error("the tensor holds {0:?}; cast it to f32, f16 or bf16")]
    UnsupportedType(DType),
    /// A buffer is not as long as the shape that it should fill.
    #[error("{bytes} bytes do not make a {dtype} tensor of shape {shape:?}")]
    WrongLength {
        /// The buffer's length.
        bytes: usize,
        /// The shape asked for.
        shape: Vec<usize>,
        /// The element type asked for.
        dtype: crate::FloatType,
    },
    /// The system refused the memory.
    #[error("cannot allocate {bytes} bytes: {cause}")]
    OutOfMemory {
        /// The length asked for.
        bytes: usize,
        /// The system's answer.
        cause: std::io::Error,
    },
    /// A tensor would be larger than one buffer of its device may be.
    #[error(
        "a tensor of {bytes} bytes is past the device's limit of {limit} for one buffer; take less at a time"
    )]
    TooLargeForDevice {
        /// The tensor's size.
        bytes: usize,
        /// The device's limit.
        limit: u64,
    },
    /// The device failed while its data was copied to the host.
    #[error("cannot read the tensor from its device: {0}")]
    Download(String),
}
