// The numbers by which kernels tell shaders what to do. This file is both GLSL and C++.

// Functions of floats.
const uint kIdentity = 0;
const uint kClamp = 1;  // this and the next eight are kernels::Activation's
const uint kLeakyRelu = 2;
const uint kSigmoid = 3;
const uint kHardSigmoid = 4;
const uint kHardSwish = 5;
const uint kSwish = 6;
const uint kTanh = 7;
const uint kGelu = 8;
const uint kGeluTanh = 9;
const uint kAbs = 10;
const uint kNegate = 11;
const uint kSquare = 12;
const uint kCube = 13;
const uint kSqrt = 14;
const uint kReciprocal = 15;
const uint kFloor = 16;
const uint kCeil = 17;
const uint kRound = 18;
const uint kSign = 19;
const uint kExp = 20;
const uint kExpm1 = 21;
const uint kLog = 22;
const uint kLog1p = 23;
const uint kErf = 24;
const uint kSin = 25;
const uint kCos = 26;
const uint kTan = 27;
const uint kAsin = 28;
const uint kAcos = 29;
const uint kAtan = 30;
const uint kSinh = 31;
const uint kCosh = 32;
const uint kAsinh = 33;
const uint kAcosh = 34;
const uint kAtanh = 35;
const uint kSoftplus = 36;
const uint kMish = 37;
const uint kSoftsign = 38;
const uint kExponentialUnit = 39;  // x > 0 ? alpha * x : beta * (exp(x * gamma) - 1)
const uint kThreshold = 40;
const uint kShrink = 41;
const uint kAffine = 42;  // alpha * x + beta
const uint kRoundToHalf = 43;
const uint kAdd = 44;
const uint kSubtract = 45;
const uint kMultiply = 46;
const uint kDivide = 47;
const uint kMinimum = 48;
const uint kMaximum = 49;
const uint kRectify = 50;
const uint kPower = 51;
const uint kDivideByAlpha = 52;

// Functions that take or give something else. Integers and bools have 64 bits.
const uint kFirstMixed = 64;
const uint kFloatEqual = 64;
const uint kFloatLess = 65;
const uint kFloatLessOrEqual = 66;
const uint kIsNan = 67;
const uint kIsInfinite = 68;  // positive if alpha is set, negative if beta is
const uint kFloatToBool = 69;
const uint kFloatToInt32 = 70;
const uint kFloatToInt64 = 71;
const uint kIntegerToFloat = 72;
const uint kIntegerToBool = 73;
const uint kWrapToInt8 = 74;
const uint kWrapToUint8 = 75;
const uint kIntegerAdd = 76;
const uint kIntegerSubtract = 77;
const uint kIntegerMultiply = 78;
const uint kIntegerMinimum = 79;
const uint kIntegerMaximum = 80;
const uint kIntegerNegate = 81;
const uint kIntegerAbs = 82;
const uint kIntegerSign = 83;
const uint kIntegerEqual = 84;
const uint kIntegerLess = 85;
const uint kIntegerLessOrEqual = 86;
const uint kAnd = 87;
const uint kOr = 88;
const uint kXor = 89;
const uint kNot = 90;
const uint kComplement = 91;
const uint kSelect = 92;
const uint kCopy = 93;

// What reduce.comp makes of a line.
const uint kFoldSum = 0;
const uint kFoldMagnitudes = 1;
const uint kFoldSquares = 2;
const uint kFoldProduct = 3;
const uint kFoldMaximum = 4;
const uint kFoldMinimum = 5;
const uint kFoldLogSumExp = 6;

// What reduce.comp then writes.
const uint kWriteScaled = 0;
const uint kWriteRoot = 1;
const uint kWriteLogarithm = 2;
const uint kWriteFirstPlace = 3;
const uint kWriteLastPlace = 4;

// The kinds of normalize.comp.
const uint kSoftmax = 0;
const uint kLogSoftmax = 1;
const uint kCentered = 2;
const uint kRootMeanSquare = 3;

// The kinds of window.comp.
const uint kWindowMaximum = 0;
const uint kWindowAverage = 1;
const uint kWindowPaddedAverage = 2;
const uint kWindowDepthwise = 3;
const uint kWindowTransposed = 4;  // sums the planes that each input pixel has for each tap

// The threads of a workgroup, where each has one element. Every device can run this many.
// Where heads.comp finds a token's position.
const uint kPlacesInOrder = 0;    // It follows from the token's place in the batch.
const uint kPlacesListed = 1;     // in int64
const uint kPlacesFromStart = 2;  // One int64 is the first token's.
const uint kPlacesAfterPast = 3;  // An int32 for each sequence is its last key's.
// And what it writes.
const uint kWritesTokens = 0;
const uint kWritesAfterPast = 1;
const uint kWritesAroundFresh = 2;  // the past, and zeros behind the fresh tokens

const uint kGroupThreads = 128;
// What fits into the push constants.
const uint kCopyAxes = 8;
const uint kGatherAxes = 6;
const uint kElementwiseAxes = 5;
const uint kElementwiseInputs = 5;
const uint kElementwiseSteps = 8;
