/// An element type, as DLPack describes it.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DType {
    code: u8,
    bits: u8,
    lanes: u16,
}

/// What a tensor may hold. All but `u128` and `i128`, which are only moved, are keys too.
///
/// # Safety
/// `DTYPE` has the size of `Self`, there is no padding, and every value of `DTYPE` is a valid `Self`.
pub unsafe trait Element: Copy + Default + Send + Sync {
    /// How the library reads it.
    const DTYPE: DType;
}

/// The types of indices.
pub trait Index: Element {}
impl Index for i32 {}
impl Index for u32 {}
impl Index for i64 {}

macro_rules! floats_as_bits {
    ($($name:ident($bits:ty) = $text:literal),*) => {$(
        #[doc = concat!("The bits of a ", $text, ".")]
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub $bits);
    )*};
}
floats_as_bits!(
    F16(u16) = "float16",
    Bf16(u16) = "bfloat16",
    F8E4m3fn(u8) = "float8_e4m3fn",
    F8E5m2(u8) = "float8_e5m2"
);

macro_rules! elements {
    ($($code:literal: $($element:ty => $name:ident),*;)*) => {$($(
        impl DType {
            #[doc = concat!("That of [`", stringify!($element), "`].")]
            pub const $name: Self = Self { code: $code, bits: 8 * std::mem::size_of::<$element>() as u8, lanes: 1 };
        }
        // SAFETY: any bits are a number; and a result of bools holds only copies, zeros and ones.
        unsafe impl Element for $element {
            const DTYPE: DType = DType::$name;
        }
    )*)*};
}
elements! {
    0: i8 => I8, i16 => I16, i32 => I32, i64 => I64, i128 => I128;
    1: u8 => U8, u16 => U16, u32 => U32, u64 => U64, u128 => U128;
    2: F16 => F16, f32 => F32, f64 => F64;
    4: Bf16 => BF16;
    6: bool => BOOL;
    10: F8E4m3fn => F8E4M3FN;
    12: F8E5m2 => F8E5M2;
}
