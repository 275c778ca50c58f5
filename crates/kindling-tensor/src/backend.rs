use std::fmt;

use burn::tensor::Device;

/// One of burn's backends, whether or not this build has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The CPU backend, and the only one whose tensors are read in place.
    Flex,
    /// burn's older CPU backend, which has neither f16 nor bf16.
    NdArray,
    /// The default Vulkan, Metal or DirectX adapter.
    Wgpu,
    /// The first NVIDIA GPU.
    Cuda,
}

impl Backend {
    /// The backend's default device, or `None` if the feature of its name is off.
    pub fn device(self) -> Option<Device> {
        match self {
            #[cfg(feature = "flex")]
            Self::Flex => Some(Device::flex()),
            #[cfg(feature = "ndarray")]
            #[allow(deprecated, reason = "users still run on it")]
            Self::NdArray => Some(Device::ndarray()),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Some(Device::wgpu(Default::default())),
            #[cfg(feature = "cuda")]
            Self::Cuda => Some(Device::cuda(0)),
            #[allow(unreachable_patterns, reason = "when every feature is on")]
            _ => None,
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Flex => "flex",
            Self::NdArray => "ndarray",
            Self::Wgpu => "wgpu",
            Self::Cuda => "cuda",
        })
    }
}

/// Makes a test of each `fn(&Device)` named, for each backend: `on_flex::name`, `on_ndarray::name`
/// and `on_wgpu::name`.
///
/// The last two are ignored by default, as they need a feature or an adapter. Run with
/// `--include-ignored`, they fail where that is missing.
#[macro_export]
macro_rules! test_on_backends {
    ($($test:ident),+ $(,)?) => {
        $crate::test_on_backends!(@ on_flex, Flex, cfg(test), $($test),+);
        $crate::test_on_backends!(@ on_ndarray, NdArray, ignore = "needs feature ndarray", $($test),+);
        $crate::test_on_backends!(@ on_wgpu, Wgpu, ignore = "needs feature wgpu and an adapter", $($test),+);
    };
    (@ $module:ident, $backend:ident, $attribute:meta, $($test:ident),+) => {
        mod $module {
            $(
                #[test]
                #[$attribute]
                fn $test() {
                    let device = $crate::Backend::$backend.device();
                    super::$test(&device.expect("the backend's feature is off"));
                }
            )+
        }
    };
}
