AWSTemplateFormatVersion: "2010-09-09"
Description: A table for Tallyroom elections, and a policy for each role. See docs/deploying.md.

Parameters:
  TableName:
    Type: String
    AllowedPattern: "[A-Za-z0-9_.-]{3,255}"
    Description: One table holds one unnamed election, and any number of named ones.
  TableExists:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: With true the stack makes no table, and its policies are for the one named, such as a restored one.
  Capacity:
    Type: String
    Default: on-demand
    AllowedValues: [on-demand, provisioned]
  WarmWriteUnits:
    Type: String
    Default: "0"
    AllowedPattern: "0|[4-9][0-9]{3}|[1-9][0-9]{4,}"
    ConstraintDescription: must be 0, or at least the 4000 that a new table has anyway
    Description: On-demand only, from `tallyroom plan`. It is charged for and cannot be lowered. 0 leaves it.
  WarmReadUnits:
    Type: Number
    Default: 12000
    MinValue: 12000
    Description: Used with WarmWriteUnits. The default is what a new table has anyway.
  MinWriteUnits:
    Type: Number
    Default: 4000
    MinValue: 1
    Description: Provisioned only. Scaling takes minutes, so raise this to the plan's figure before the peak.
  MaxWriteUnits:
    Type: Number
    Default: 40000
    MinValue: 1
    Description: Provisioned only. At most the table's quota.
  MinReadUnits:
    Type: Number
    Default: 1000
    MinValue: 1
    Description: Provisioned only.
  MaxReadUnits:
    Type: Number
    Default: 40000
    MinValue: 1
    Description: Provisioned only. At most the table's quota.
  TargetUtilization:
    Type: Number
    Default: 70
    MinValue: 20
    MaxValue: 90
    Description: Provisioned only. The percentage in use that auto scaling aims for.

Conditions:
  NewTable: !Equals [!Ref TableExists, "false"]
  Provisioned: !Equals [!Ref Capacity, provisioned]
  Warmed: !And
    - !Not [!Condition Provisioned]
    - !Not [!Equals [!Ref WarmWriteUnits, "0"]]

Resources:
  # No index: a local one stops a hot partition from splitting, and a hot global one throttles the table.
  Table:
    Type: AWS::DynamoDB::Table
    Condition: NewTable
    # Deletion protection would stop a rollback. So the table comes after the policies, which are what
    # fails when the caller may not write to IAM.
    DependsOn: [GatewayPolicy, AggregatorPolicy, ReaderPolicy, AuditorPolicy, OperatorPolicy, RecoveryPolicy]
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      TableName: !Ref TableName
      AttributeDefinitions:
        - {AttributeName: PK, AttributeType: S}
        - {AttributeName: SK, AttributeType: S}
      KeySchema:
        - {AttributeName: PK, KeyType: HASH}
        - {AttributeName: SK, KeyType: RANGE}
      DeletionProtectionEnabled: true
      PointInTimeRecoverySpecification:
        PointInTimeRecoveryEnabled: true
      BillingMode: !If [Provisioned, PROVISIONED, PAY_PER_REQUEST]
      ProvisionedThroughput: !If
        - Provisioned
        - WriteCapacityUnits: !Ref MinWriteUnits
          ReadCapacityUnits: !Ref MinReadUnits
        - !Ref AWS::NoValue
      WarmThroughput: !If
        - Warmed
        - WriteUnitsPerSecond: !Ref WarmWriteUnits
          ReadUnitsPerSecond: !Ref WarmReadUnits
        - !Ref AWS::NoValue

  WriteTarget:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: Provisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [NewTable, !Sub "table/${Table}", !Sub "table/${TableName}"]
      ScalableDimension: dynamodb:table:WriteCapacityUnits
      MinCapacity: !Ref MinWriteUnits
      MaxCapacity: !Ref MaxWriteUnits

  WriteScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: Provisioned
    Properties:
      PolicyName: !Sub ${AWS::StackName}-writes
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref WriteTarget
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: !Ref TargetUtilization
        PredefinedMetricSpecification:
          PredefinedMetricType: DynamoDBWriteCapacityUtilization

  ReadTarget:
    Type: AWS::ApplicationAutoScaling::ScalableTarget
    Condition: Provisioned
    Properties:
      ServiceNamespace: dynamodb
      ResourceId: !If [NewTable, !Sub "table/${Table}", !Sub "table/${TableName}"]
      ScalableDimension: dynamodb:table:ReadCapacityUnits
      MinCapacity: !Ref MinReadUnits
      MaxCapacity: !Ref MaxReadUnits

  ReadScaling:
    Type: AWS::ApplicationAutoScaling::ScalingPolicy
    Condition: Provisioned
    Properties:
      PolicyName: !Sub ${AWS::StackName}-reads
      PolicyType: TargetTrackingScaling
      ScalingTargetId: !Ref ReadTarget
      TargetTrackingScalingPolicyConfiguration:
        TargetValue: !Ref TargetUtilization
        PredefinedMetricSpecification:
          PredefinedMetricType: DynamoDBReadCapacityUtilization

  # In the policies, each pattern's first * stands for NAME/ in a named election, or for nothing.
  # "*@*" is a voter. "*#*#*" is candidate#region#locality: votes and their counter. No other key has two #.
  # ${*} is IAM's way to write a star itself, so "*${*}#*#*" is a place's counter of all other marks.
  # IAM authorises a transaction by the PutItem or UpdateItem of its members.
  # Scan ignores LeadingKeys, so it is granted only where the whole table may be read.
  GatewayPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: tallyroom serve --no-fold
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TellARestoredTable
            Effect: Allow
            Action: dynamodb:DescribeTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          - Sid: ReadItems
            Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!election", "*!polls", "*!stations#*", "*!journal#*", "*@*", "*#*#*", "*!totals", "*!checkpoints", "*!log",
                   "*!batches"]
          - Sid: ReadRanges
            Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!election", "*!board", "*!epochs", "*!directory#*", "*!journal#*", "*!totals",
                   "*!checkpoints", "*!log", "*!links"]
          - Sid: CommitVotes
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*!journal#*", "*@*", "*#*#*"]
              ForAnyValue:StringEquals:
                dynamodb:EnclosingOperation: [TransactWriteItems]
          - Sid: AddLanes
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*!polls"]
          - Sid: NameBatches
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*!batches"]
          - Sid: MarkTheFormat
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*!election"]

  AggregatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: tallyroom fold
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TellARestoredTable
            Effect: Allow
            Action: dynamodb:DescribeTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          - Sid: ReadItems
            Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!election", "*!polls", "*!lease", "*!epochs", "*!board", "*!directory#*", "*!totals", "*!checkpoints", "*!log",
                   "*${*}#*#*"]
          - Sid: ReadRanges
            Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!election", "*!epochs", "*!directory#*", "*!journal#*", "*!totals", "*!checkpoints", "*!log"]
          - Sid: AddToCounters
            Effect: Allow
            Action: dynamodb:UpdateItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*#*#*"]
              ForAnyValue:StringEquals:
                dynamodb:EnclosingOperation: [TransactWriteItems]
          - Sid: ReplacePlaceCounters
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*${*}#*#*"]
              ForAnyValue:StringEquals:
                dynamodb:EnclosingOperation: [TransactWriteItems]
          - Sid: Publish
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!lease", "*!epochs", "*!board", "*!directory#*", "*!totals", "*!checkpoints"]
          - Sid: MarkTheFormat
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*!election"]

  ReaderPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: tallyroom tally, votes, status and export
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: TellARestoredTable
            Effect: Allow
            Action: dynamodb:DescribeTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          - Sid: ReadItems
            Effect: Allow
            Action: dynamodb:BatchGetItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!election", "*!polls", "*#*#*", "*!totals", "*!checkpoints"]
          - Sid: ReadRanges
            Effect: Allow
            Action: dynamodb:Query
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!election", "*!log", "*!epochs", "*!directory#*", "*!journal#*", "*#*#*", "*!totals",
                   "*!checkpoints"]

  AuditorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: tallyroom audit
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReadEverything
            Effect: Allow
            Action:
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:Scan
              - dynamodb:DescribeTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: tallyroom init, key, tokens, voter, extend, close, release and fold --rebuild
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: ReadEverything
            Effect: Allow
            Action:
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:Scan
              - dynamodb:DescribeTable
              - dynamodb:DescribeContinuousBackups
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
          - Sid: Administer
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*!election", "*!polls", "*!stations#*", "*!log", "*!links", "*!batches"]
          - Sid: SealFoldAndRebuild
            Effect: Allow
            Action: dynamodb:PutItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys:
                  ["*!journal#*", "*!epochs", "*!board", "*!directory#*", "*#*#*", "*!totals", "*!checkpoints"]
          - Sid: AddToCounters
            Effect: Allow
            Action: dynamodb:UpdateItem
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}
            Condition:
              ForAllValues:StringLike:
                dynamodb:LeadingKeys: ["*#*#*"]
              ForAnyValue:StringEquals:
                dynamodb:EnclosingOperation: [TransactWriteItems]

  RecoveryPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: tallyroom recover
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: MendAnyItem
            Effect: Allow
            Action:
              - dynamodb:GetItem
              - dynamodb:BatchGetItem
              - dynamodb:Query
              - dynamodb:Scan
              - dynamodb:PutItem
              - dynamodb:UpdateItem
              - dynamodb:DeleteItem
              - dynamodb:BatchWriteItem
              - dynamodb:DescribeTable
            Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${TableName}

Outputs:
  Store:
    Description: The value for TALLYROOM_STORE. Add /NAME for a named election.
    Value: !Sub dynamodb://${TableName}
  GatewayPolicyArn:
    Value: !Ref GatewayPolicy
  AggregatorPolicyArn:
    Value: !Ref AggregatorPolicy
  ReaderPolicyArn:
    Value: !Ref ReaderPolicy
  AuditorPolicyArn:
    Value: !Ref AuditorPolicy
  OperatorPolicyArn:
    Value: !Ref OperatorPolicy
  RecoveryPolicyArn:
    Value: !Ref RecoveryPolicy
