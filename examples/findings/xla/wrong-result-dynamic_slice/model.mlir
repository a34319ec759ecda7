builtin.module {
  func.func @main(%0: tensor<2x3x4x3x3xf32>, %1: tensor<i32>, %2: tensor<i64>, %3: tensor<i64>, %4: tensor<i64>, %5: tensor<i64>, %6: tensor<i64>) -> tensor<1x1x1x1x1xf32> {
    %7 = stablehlo.constant dense<1> : tensor<i32>
    %8 = stablehlo.dynamic_slice %0, %7, %7, %7, %7, %1, sizes = [2, 3, 3, 3, 3] : (tensor<2x3x4x3x3xf32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<2x3x3x3x3xf32>
    %9 = stablehlo.dynamic_slice %8, %2, %3, %4, %5, %6, sizes = [1, 1, 1, 1, 1] : (tensor<2x3x3x3x3xf32>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>, tensor<i64>) -> tensor<1x1x1x1x1xf32>
    func.return %9 : tensor<1x1x1x1x1xf32>
  }
}
